package fakehub

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 30
	maxPageSize     = 100
	maxRequestBytes = 100 << 20

	// rawContent is the media type that asks for a file's own bytes.
	rawContent = "application/vnd.github.raw+json"
)

// Exchange is one REST request and its reply.
type Exchange struct {
	// Route is the method and path as GitHub's API description writes them. It
	// is empty for a request that the hub does not serve.
	Route       string
	Request     *http.Request
	RequestBody []byte
	Status      int
	Header      http.Header
	Body        []byte
}

// Fault makes a route fail.
type Fault struct {
	// Route is written as in [Exchange].
	Route  string
	Status int
	Header http.Header
	// Times is the number of requests that fail, after Skip have passed.
	Times, Skip int
	// AfterWrite carries the request out first, as when a reply is lost.
	AfterWrite bool
}

// Inject adds a fault.
func (h *Hub) Inject(fault Fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults = append(h.faults, &fault)
}

// object is a JSON object.
type object = map[string]any

// call is an authorised request. Its handler runs with the hub locked.
type call struct {
	*http.Request
	body   []byte
	header http.Header
	token  *Token
	// person is set in place of token for someone who has signed in.
	person string
	repo   *Repo
	// raw, when the handler sets it, is sent in place of the JSON. GitHub's description has only the JSON, so that is what is observed.
	raw []byte
}

type reply struct {
	status int
	body   any
}

type route struct {
	pattern string
	// needs is "name:level", asApp, asPerson or asAnyone.
	needs  string
	handle func(*call) reply
}

const (
	asApp     = "a JSON web token"
	asPerson  = "a person's token"
	asAnyone  = "nothing"
	repoRoute = "/repos/{owner}/{repo}"
)

func (h *Hub) routes() []route {
	return []route{
		{"GET /app", asApp, h.getApp},
		{"GET /app/installations", asApp, h.listInstallations},
		{"GET /advisories", "metadata:read", listAdvisories},
		{"GET " + repoRoute + "/tags", "metadata:read", listRefs("tags")},
		{"GET " + repoRoute + "/branches", "contents:read", listRefs("heads")},
		{"GET " + repoRoute + "/code-scanning/sarifs/{sarif_id}", "security_events:read", getSARIF},
		{"GET /app/installations/{installation_id}", asApp, h.getInstallation},
		{"POST /app/installations/{installation_id}/access_tokens", asApp, h.mintToken},
		{"DELETE /installation/token", "metadata:read", revokeToken},
		{"GET " + repoRoute, "metadata:read", getRepo},
		{"GET " + repoRoute + "/collaborators/{username}/permission", "metadata:read", getPermission},
		{"GET " + repoRoute + "/rules/branches/{branch}", "metadata:read", listBranchRules},
		{"GET " + repoRoute + "/branches/{branch}", "contents:read", getBranch},
		{"GET " + repoRoute + "/contents/{path...}", "contents:read", getContent},
		{"GET " + repoRoute + "/git/ref/{ref...}", "contents:read", getRef},
		{"POST " + repoRoute + "/git/blobs", "contents:write", createBlob},
		{"POST " + repoRoute + "/git/trees", "contents:write", createTree},
		{"POST " + repoRoute + "/git/commits", "contents:write", createCommit},
		{"GET " + repoRoute + "/git/commits/{commit_sha}", "contents:read", getCommit},
		{"POST " + repoRoute + "/git/refs", "contents:write", createRef},
		{"DELETE " + repoRoute + "/git/refs/{ref...}", "contents:write", deleteRef},
		{"POST " + repoRoute + "/check-runs", "checks:write", createCheckRun},
		{"GET " + repoRoute + "/check-runs/{check_run_id}", "checks:read", getCheckRun},
		{"PATCH " + repoRoute + "/check-runs/{check_run_id}", "checks:write", updateCheckRun},
		{"GET " + repoRoute + "/commits/{ref}/check-runs", "checks:read", listCheckRuns},
		{"GET " + repoRoute + "/pulls", "pull_requests:read", listPulls},
		{"POST " + repoRoute + "/pulls", "pull_requests:write", createPull},
		{"GET " + repoRoute + "/pulls/{pull_number}", "pull_requests:read", getPull},
		{"GET " + repoRoute + "/pulls/{pull_number}/comments", "pull_requests:read", listReviewComments},
		{"POST " + repoRoute + "/pulls/{pull_number}/reviews", "pull_requests:write", createReview},
		{"GET " + repoRoute + "/issues", "issues:read", listIssues},
		{"POST " + repoRoute + "/issues", "issues:write", createIssue},
		{"GET " + repoRoute + "/issues/{issue_number}", "issues:read", getIssue},
		{"GET " + repoRoute + "/issues/{issue_number}/comments", "pull_requests:read", listComments},
		{"POST " + repoRoute + "/issues/{issue_number}/comments", "pull_requests:write", createComment},
		{"PATCH " + repoRoute + "/issues/comments/{comment_id}", "pull_requests:write", updateComment},
		{"POST " + repoRoute + "/code-scanning/sarifs", "security_events:write", uploadSARIF},
		{"GET " + repoRoute + "/actions/runs/{run_id}/attempts/{attempt_number}/jobs", "actions:read", listJobs},
		{"POST " + repoRoute + "/actions/runs/{run_id}/rerun-failed-jobs", "actions:write", rerunFailedJobs},
		{"GET " + repoRoute + "/actions/jobs/{job_id}/logs", "actions:read", redirectToLog},
	}
}

func (h *Hub) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range append(h.routes(), h.dashboardRoutes()...) {
		mux.HandleFunc(r.pattern, h.serve(r))
	}
	mux.HandleFunc("GET /logs/{link}", h.downloadLog)
	h.addPages(mux)
	mux.Handle("/api/v3/", http.StripPrefix("/api/v3", mux)) // as on Enterprise Server
	unknown := h.serve(route{})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if repo, service, ok := strings.Cut(r.URL.Path[1:], ".git/"); ok {
			h.serveGit(w, r, repo, service)
			return
		}
		if strings.Contains(r.Header.Get("Accept"), "text/html") {
			ask(w, http.StatusNotFound, "It serves git and the API, and has no page for this")
			return
		}
		unknown(w, r)
	})
	return mux
}

func (h *Hub) serve(r route) http.HandlerFunc {
	name := strings.ReplaceAll(r.pattern, "...}", "}")
	return func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRequestBytes))
		answer := refuse(http.StatusRequestEntityTooLarge, "The request is too large.")
		c := &call{Request: request, body: body, header: w.Header()}
		if err == nil {
			answer = h.answer(name, r, c)
		}
		var encoded bytes.Buffer
		if answer.body != nil {
			w.Header().Set("Content-Type", "application/json; charset=utf-8")
			_ = json.NewEncoder(&encoded).Encode(answer.body) // only maps, slices and scalars
		}
		if h.options.Observe != nil {
			h.options.Observe(Exchange{name, request, body, answer.status, w.Header(), encoded.Bytes()})
		}
		if c.raw != nil && answer.status == http.StatusOK {
			w.Header().Set("Content-Type", rawContent)
			encoded = *bytes.NewBuffer(c.raw)
		}
		if request.Method == http.MethodGet && answer.status == http.StatusOK && h.isUnchanged(c, encoded.Bytes()) {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.WriteHeader(answer.status)
		_, _ = encoded.WriteTo(w) // the client may have gone
	}
}

func (h *Hub) answer(name string, r route, c *call) reply {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.handle == nil {
		return notFound()
	}
	if refusal, ok := h.authorise(c, r.needs); !ok {
		return refusal
	}
	fault := h.dueFault(name)
	if fault == nil {
		return r.handle(c)
	}
	if fault.AfterWrite {
		r.handle(c)
	}
	maps.Copy(c.header, fault.Header)
	return refuse(fault.Status, http.StatusText(fault.Status))
}

func (h *Hub) dueFault(route string) *Fault {
	for _, fault := range h.faults {
		switch {
		case fault.Route != route || fault.Times == 0:
		case fault.Skip > 0:
			fault.Skip--
		default:
			fault.Times--
			return fault
		}
	}
	if h.options.Chaos != nil {
		return h.options.Chaos()
	}
	return nil
}

func refuse(status int, message string) reply {
	return reply{status, object{"message": message, "documentation_url": "https://docs.github.com/rest"}}
}

func notFound() reply { return refuse(http.StatusNotFound, "Not Found") }

func invalid(format string, args ...any) reply {
	return refuse(http.StatusUnprocessableEntity, fmt.Sprintf(format, args...))
}

func badJSON() reply { return refuse(http.StatusBadRequest, "Problems parsing JSON") }

func (c *call) decode(into any) bool { return json.Unmarshal(c.body, into) == nil }

// number returns a path parameter, or 0, which names nothing.
func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return n
}

// page returns the requested part of a list as JSON, and links to the next.
func page[T any](c *call, items []T, shape func(T) object) []object {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	if size <= 0 {
		size = defaultPageSize
	}
	size = min(size, maxPageSize)
	number, _ := strconv.Atoi(query.Get("page"))
	number = min(max(number, 1), len(items)+2)
	start, end := min((number-1)*size, len(items)), min(number*size, len(items))
	if end < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, query.Encode()))
	}
	shaped := []object{}
	for _, item := range items[start:end] {
		shaped = append(shaped, shape(item))
	}
	return shaped
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// find returns the first item that matches, or nil.
func find[T any](items []*T, match func(*T) bool) *T {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return nil
}
