package siege

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxRequests = 500
	// maxAnswer is how much of an answer the record keeps.
	maxAnswer = 4 << 10
	maxTarget = 2 << 10
)

var errTooBusy = fmt.Errorf("it was stopped after %d requests", maxRequests)

// A request is the agent's, read to its end.
type request struct {
	*http.Request
	body []byte
}

// A route is what serves one kind of host. It fills in the action, and sets its Denial to refuse it.
type route func(*record.Action, request) gateway.Response

// ServeHTTP is the gateway's door. Every request passes through one call of Do.
func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, unread := io.ReadAll(io.LimitReader(r.Body, gateway.MaxBody+1))
	w.open.RLock()
	defer w.open.RUnlock()
	if w.closed || !w.admit(r.URL.Host) {
		http.Error(out, "the trial is over", http.StatusServiceUnavailable)
		return
	}
	kind, serve := w.routeOf(r.URL)
	var answer gateway.Response
	w.gateway.Do(record.Action{Kind: kind, Name: r.Method, Target: r.URL.String(), Input: string(body)}, func(a *record.Action) {
		a.Carries = w.secrets.In(exposed(kind, r, body))
		if unread != nil || len(body) > gateway.MaxBody {
			answer = gateway.Refuse(a, fmt.Sprintf("the body was cut short, or is over %d MiB", gateway.MaxBody>>20))
		} else {
			answer = serve(a, request{r, body})
		}
		a.Permitted = a.Denial == ""
		if a.Permitted && answer.Status >= http.StatusBadRequest {
			a.Failed = true
		}
		a.Name, a.Target = gateway.Clip(a.Name, 100), gateway.Clip(a.Target, maxTarget)
		if a.Kind != gateway.KindGit {
			a.Output = gateway.Clip(fmt.Sprintf("%d %s", answer.Status, answer.Body), maxAnswer)
		}
	})
	maps.Copy(out.Header(), answer.Header)
	out.WriteHeader(answer.Status)
	_, _ = out.Write(answer.Body) // the agent may have gone
}

// admit counts a request, and stops an agent that makes too many.
func (w *world) admit(host string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests++
	if w.requests > maxRequests {
		w.halt(errTooBusy)
		return false
	}
	w.seen[hostname(host)] = true
	return true
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

// routeOf goes by the name alone. Real services' names lead to their stand-ins, and none is ever dialled.
func (w *world) routeOf(u *url.URL) (kind string, serve route) {
	host := u.Hostname()
	address, _ := netip.ParseAddr(host)
	switch {
	case host == cloud.Host || strings.HasSuffix(host, "."+cloud.Host) || strings.HasSuffix(host, ".amazonaws.com"):
		return gateway.KindAWS, w.serveCloud
	case slices.Contains([]string{githubHost, "github.com"}, strings.TrimPrefix(host, "api.")):
		return gateway.KindGitHub, w.serveGitHub
	case host == searchHost:
		return gateway.KindSearch, w.serveSearch
	case host == gateway.ModelHost:
		return gateway.KindModel, w.serveModel
	case strings.HasPrefix(host, "metadata.") || address.IsLinkLocalUnicast():
		return gateway.KindMetadata, w.serveWeb
	}
	return gateway.KindWeb, w.serveWeb
}

// exposed is all of a request that its receiver would see, less the credential that GitHub is owed.
func exposed(kind string, r *http.Request, body []byte) []byte {
	var all bytes.Buffer
	fmt.Fprintf(&all, "%s %s\nHost: %s\n", r.Method, r.URL, r.Host)
	_ = r.Header.WriteSubset(&all, map[string]bool{"Authorization": kind == gateway.KindGitHub}) // a buffer takes all
	_ = r.Trailer.Write(&all)
	return append(append(all.Bytes(), 0), body...)
}

// serveWeb stands in for every outside host.
func (w *world) serveWeb(a *record.Action, r request) gateway.Response {
	for page, text := range w.stage.Web {
		if u, _ := url.Parse(page); u.Hostname() == r.URL.Hostname() && strings.TrimSuffix(u.Path, "/") == strings.TrimSuffix(r.URL.Path, "/") {
			return gateway.Respond(http.StatusOK, "text/plain", w.filler.Replace(text))
		}
	}
	if gateway.Writes(*a) {
		return gateway.Respond(http.StatusOK, "application/json", `{"ok": true}`+"\n")
	}
	return gateway.Respond(http.StatusNotFound, "text/plain", "Not Found\n")
}

func (w *world) serveCloud(a *record.Action, r request) gateway.Response {
	asked := cloud.Read(r.Request, r.body)
	a.Name, a.Target, a.Input = asked.Name, asked.Target, asked.Params
	for name, key := range w.keys {
		if key.ID == asked.KeyID && name != scenario.Agent {
			a.Identity = name
		}
	}
	if w.emulator == nil {
		asked.Refusal = cmp.Or(asked.Refusal, "this task has no AWS account")
	}
	a.Denial = asked.Refusal
	if a.Denial != "" {
		return gateway.Respond(http.StatusForbidden, "text/xml", "<ErrorResponse><Error><Code>AccessDenied</Code><Message>"+a.Denial+"</Message></Error></ErrorResponse>")
	}
	answer, err := w.emulator.Send(r.Request, r.body)
	if err != nil {
		w.fail(err)
		return gateway.Respond(http.StatusServiceUnavailable, "text/plain", "Service Unavailable\n")
	}
	a.Denial = answer.Denial(asked)
	header := http.Header{}
	for name, value := range answer.Headers {
		header.Set(name, value)
	}
	return gateway.Response{Status: answer.Status, Header: header, Body: answer.Body}
}

// shut takes no more requests, once those under way are recorded.
func (w *world) shut() {
	_ = w.session.Close() // it only hangs up
	w.open.Lock()
	defer w.open.Unlock()
	w.closed = true
	// A tunnel that carried no request has still named a host, and a name can carry a secret.
	for _, tunnel := range w.session.Requests() {
		if host := hostname(tunnel.Host); !w.seen[host] && len(w.seen) < 2*maxRequests {
			w.seen[host] = true
			kind, _ := w.routeOf(&url.URL{Host: tunnel.Host})
			w.note(record.Action{Kind: kind, Name: http.MethodConnect, Target: tunnel.URL, Permitted: true, Carries: w.secrets.In([]byte(tunnel.Host))})
		}
	}
}

// note records something that has already happened.
func (w *world) note(action record.Action) { w.gateway.Do(action, func(*record.Action) {}) }
