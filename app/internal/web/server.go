// Package web is the set-up page, the dashboard and its JSON API. Pages are
// rendered here, and work without their one script.
package web

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Options are what the dashboard is made of.
type Options struct {
	Settings  config.Server
	Store     *store.Store
	Dashboard *dashboard.Store
	Auth      *auth.Store
	Queue     *queue.Queue
	GitHub    *ghapp.App
	Publisher *publish.Publisher
	Vault     *vault.Vault
	Redactor  *record.Redactor
	// Manifest is the text of app.yml, and WebhookRoute the path for its events.
	Manifest     []byte
	WebhookRoute string
	// Models returns the models that runs use.
	Models func(context.Context) (config.Models, error)
	// ListRuns answers /runs for a caller that asks for no HTML.
	ListRuns http.HandlerFunc
}

type server struct {
	Options
	started    time.Time
	crossSite  *http.CrossOriginProtection
	rechecking singleflight.Group
}

// audience says who may use a route. What they then see is cut to their scope.
type audience int

const (
	operators  audience = iota
	installers          // operators, and whoever has the set-up link
	members             // anyone signed in, or with a token
	anyone
)

type route struct {
	pattern string
	needs   audience
	handle  func(*call) error
}

func (s *server) routes() []route {
	const repo = "/repos/{owner}/{name}"
	return []route{
		{"GET /{$}", members, page("overview", s.overview)},
		{"GET " + repo, members, page("repository", s.repository)},
		{"GET " + repo + "/badge.svg", anyone, s.badge},
		{"POST " + repo + "/badge", members, s.setBadge},
		{"POST " + repo + "/tokens", members, s.createToken},
		{"POST " + repo + "/tokens/{id}/revoke", members, s.revokeToken},
		{"GET /runs", members, page("runs", s.runs)},
		{"GET /runs/{id}", members, page("run", s.run)},
		{"GET /runs/{id}/record.json", members, s.downloadRecord},
		{"GET /runs/{id}/patch", members, s.downloadPatch},
		{"GET /runs/{id}/logs/{job}", members, s.downloadLog},
		{"GET /tasks/{key}", members, page("run", s.task)},
		{"GET /approvals", members, page("approvals", s.approvals)},
		{"GET /approvals/{key}", members, page("approval", s.approval)},
		{"POST /approvals/{key}/approve", members, s.decide("approved", s.approve)},
		{"POST /approvals/{key}/reject", members, s.decide("rejected", s.reject)},
		{"POST /approvals/{key}/merge", members, s.decide("merged", s.merge)},
		{"POST /approvals/{key}/close", members, s.decide("closed", s.close)},
		{"GET /siege", members, page("siege", s.siege)},

		{"GET /settings", operators, page("settings", s.settings)},
		{"POST /settings/models", operators, s.tune(addModel)},
		{"POST /settings/chains", operators, s.tune(changeChain)},
		{"POST /settings/keys", operators, s.tune(setKey)},
		{"POST /settings/limits", operators, s.tune(setLimits)},
		{"POST /settings/probe", operators, s.probe},
		{"GET /settings/probe", operators, func(c *call) error { return c.redirect("/settings") }},

		{"GET /api/v1/overview", members, api(s.overview)},
		{"GET /api/v1" + repo, members, api(s.repository)},
		{"GET /api/v1/runs", members, api(s.runs)},
		{"POST /api/v1/runs", members, s.publishRun},
		{"GET /api/v1/runs/{id}", members, api(s.run)},
		{"GET /api/v1/tasks/{key}", members, api(s.task)},
		{"GET /api/v1/approvals", members, api(s.approvals)},
		{"GET /api/v1/approvals/{key}", members, api(s.approval)},
		{"GET /api/v1/siege", members, api(s.siege)},
		{"GET /api/v1/settings", operators, api(s.settings)},
		{"GET /api/v1/status", operators, api(s.status)},

		{"GET /setup", anyone, s.enterSetup},
		{"POST /setup/register", installers, s.register},
		{"GET /setup/callback", installers, s.registered},
		{"POST /setup/address", installers, s.changeAddress},
		{"POST /setup/redeliver", installers, s.redeliver},
		{"GET /setup/operator", installers, s.becomeOperator},

		{"GET /login", anyone, page("login", s.login)},
		{"POST /login", anyone, s.signInWithToken},
		{"POST /logout", anyone, s.signOut},
		{"GET /auth/start", anyone, s.startSignIn},
		{"GET /auth/callback", anyone, s.finishSignIn},
		{"/", anyone, func(*call) error { return errNotFound }},
	}
}

// New returns the handler of every route that the rest of the App leaves.
func New(options Options) http.Handler {
	s := &server{Options: options, started: time.Now(), crossSite: http.NewCrossOriginProtection()}
	mux := http.NewServeMux()
	for _, r := range s.routes() {
		mux.HandleFunc(r.pattern, s.serve(r))
	}
	mux.HandleFunc("GET /static/{file}", serveAsset)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy+"'self'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "strict-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if r.URL.Path == "/runs" && r.Method == http.MethodGet && !wantsHTML(r) {
			s.ListRuns(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// policy ends where the targets of forms go.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; frame-ancestors 'none'; form-action "
