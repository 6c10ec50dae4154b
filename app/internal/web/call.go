package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
)

const maxFormBytes = 64 << 10

// call is one request, with who made it.
type call struct {
	*http.Request
	w      http.ResponseWriter
	ctx    context.Context
	server *server
	viewer viewer
}

// problem is an error that its reader is told in full.
type problem struct {
	status  int
	message string
}

func (p problem) Error() string { return p.message }

func badInput(format string, args ...any) error {
	return problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func forbidden(message string) error { return problem{http.StatusForbidden, message} }

var (
	// What is hidden looks just like what is not there.
	errNotFound  = problem{http.StatusNotFound, "There is nothing here, or you may not see it."}
	errSignedOut = problem{http.StatusUnauthorized, "Sign in, or send an API token as a bearer token."}
	errWithdrawn = problem{http.StatusUnauthorized, "GitHub no longer accepts your sign-in. Sign in again."}
	errForged    = forbidden("This form is out of date, or came from another site. Reload the page and try again.")
)

// fromGitHub words a failed request to GitHub.
func (s *server) fromGitHub(doing string, err error) error {
	status := http.StatusBadGateway
	if ghapp.IsPermanent(err) {
		status = http.StatusConflict
	}
	return problem{status, s.Redactor.Text(fmt.Sprintf("Could not %s: %s.", doing, strings.TrimSuffix(ghapp.Explain(err), ".")))}
}

// asPerson is [server.fromGitHub] for a request that was made with the viewer's own token.
func (s *server) asPerson(doing string, err error) error {
	if ghapp.Status(err) == http.StatusUnauthorized {
		return errWithdrawn
	}
	return s.fromGitHub(doing, err)
}

func (s *server) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		c := &call{Request: request, w: w, ctx: request.Context(), server: s}
		err := s.admit(c, r.needs)
		if err == nil {
			err = r.handle(c)
		}
		if err != nil {
			c.fail(err)
		}
	}
}

func (s *server) admit(c *call, needs audience) error {
	if s.crossSite.Check(c.Request) != nil {
		return errForged
	}
	// A page for anyone must open also when GitHub is down, if only to sign out.
	if err := s.identify(c); err != nil && needs != anyone {
		return err
	}
	if err := c.viewer.requireAudience(needs); err != nil {
		return err
	}
	// The API has no forms, and "/" is the route for unknown addresses.
	isForm := c.Method == http.MethodPost && !c.isAPI() && c.Pattern != "/"
	// Another tab may have signed out already, and then there is nothing to forge.
	signedOutAlready := c.URL.Path == "/logout" && c.cookie(sessionCookie) == ""
	if !isForm || signedOutAlready {
		return nil
	}
	c.Body = http.MaxBytesReader(c.w, c.Body, maxFormBytes)
	if err := c.ParseForm(); err != nil {
		return badInput("The form could not be read: %v.", err)
	}
	if !same(c.PostForm.Get("csrf"), c.formToken()) {
		return errForged
	}
	return nil
}

func (c *call) isAPI() bool { return strings.HasPrefix(c.URL.Path, "/api/") }

func wantsHTML(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

func (c *call) query(name string) string { return strings.TrimSpace(c.URL.Query().Get(name)) }

func (c *call) field(name string) string { return strings.TrimSpace(c.PostForm.Get(name)) }

// problemIn keeps the details of an unexpected error for the log.
func (c *call) problemIn(err error) problem {
	switch known, ok := errors.AsType[problem](err); {
	case ok:
		return known
	case errors.Is(err, store.ErrNotFound):
		return errNotFound
	case store.IsUnstorable(err):
		return problem{http.StatusBadRequest, "The request holds a value that cannot be stored, such as text that is not UTF-8."}
	case c.ctx.Err() == nil:
		zerolog.Ctx(c.ctx).Error().Err(err).Str("route", c.Pattern).Msg("A request to the dashboard failed")
	}
	return problem{http.StatusInternalServerError, "The server could not answer. Its log says why."}
}

func (c *call) fail(err error) {
	p := c.problemIn(err)
	switch {
	case c.isAPI():
		if p.status == http.StatusUnauthorized {
			c.w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = c.json(p.status, map[string]string{"error": p.message}) // strings always encode
	case p == errWithdrawn && c.server.signInAgain(c, "/") == nil:
	case p == errSignedOut && c.Method == http.MethodPost:
		_ = c.redirect("/login")
	case p == errSignedOut:
		_ = c.redirect("/login?next=" + url.QueryEscape(c.URL.RequestURI()))
	case c.render("error", errorScreen{p.status}, p) != nil:
		http.Error(c.w, p.message, p.status)
	}
}

type errorScreen struct{ Status int }

func (e errorScreen) Title() string { return http.StatusText(e.Status) }

func (c *call) redirect(to string) error {
	http.Redirect(c.w, c.Request, to, http.StatusSeeOther)
	return nil
}

func (c *call) json(status int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	c.send(status, "application/json", append(data, '\n'))
	return nil
}

func (c *call) send(status int, contentType string, body []byte) {
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(cmp.Or(status, http.StatusOK))
	_, _ = c.w.Write(body) // the client may have gone
}

// page and api serve one loader's data, so the two cannot differ in what they reveal.
func page[T screen](name string, load func(*call) (T, error)) func(*call) error {
	return func(c *call) error { return pageAfter(c, name, load, nil) }
}

func api[T any](load func(*call) (T, error)) func(*call) error {
	return func(c *call) error {
		data, err := load(c)
		if err != nil {
			return err
		}
		return c.json(http.StatusOK, data)
	}
}

// pageAfter shows a page with what went wrong in its form, and with what was typed.
func pageAfter[T screen](c *call, name string, load func(*call) (T, error), failure error) error {
	data, err := load(c)
	if err != nil {
		return err
	}
	var p problem
	if failure != nil {
		p = c.problemIn(failure)
	}
	return c.render(name, data, p)
}

// audit records who did what, in the database and in the server's log.
func (c *call) audit(repoID int64, action, detail string) error {
	entry := dashboard.AuditEntry{Actor: cmp.Or(c.viewer.Name, "set-up link"), Action: action, Detail: detail}
	zerolog.Ctx(c.ctx).Info().Str("user", entry.Actor).Int64("repository_id", repoID).Str("detail", detail).Msg("In the dashboard: " + action)
	return c.server.Dashboard.AddAuditEntry(context.WithoutCancel(c.ctx), repoID, entry)
}
