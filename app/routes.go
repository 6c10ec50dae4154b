package app

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/palantir/go-githubapp/githubapp"

	"github.com/pipeproof/pipeproof/app/internal/web"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/handlers"
)

// The routes that GitHub must be told of.
const (
	WebhookRoute = githubapp.DefaultWebhookRoute
	SignInRoute  = web.CallbackRoute
)

const (
	healthTimeout = 5 * time.Second
	runsPerPage   = 50
)

var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

func (a *App) routes(pages web.Options) http.Handler {
	mux := a.operatorRoutes()
	mux.Handle("POST "+WebhookRoute, a.counted(handlers.New(pages.Queue, func() []string {
		// Set-up may have brought the secret since the last delivery.
		return append([]string{pages.GitHub.Settings().WebhookSecret}, a.settings.OtherWebhookSecrets...)
	})))
	mux.Handle("/", web.New(pages))
	return mux
}

// listRuns shows the operator everything. A local caller without the token sees
// only public repositories, since a tunnel can make a stranger look local.
func (a *App) listRuns(w http.ResponseWriter, r *http.Request) {
	operator := a.isOperator(r)
	anonymousAndLocal := r.Header.Get("Authorization") == "" && a.isLocal(r)
	if !operator && !anonymousAndLocal {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send the server's PIPEPROOF_OPERATOR_TOKEN as a bearer token", http.StatusUnauthorized)
		return
	}
	before := strings.ReplaceAll(strings.ToValidUTF8(r.URL.Query().Get("before"), "?"), "\x00", "?")
	runs, err := a.dashboard.Runs(r.Context(), store.Scope{All: operator, Public: !operator}, dashboard.RunFilter{Before: before, Limit: runsPerPage})
	if err != nil {
		a.databaseFailed(w, err)
		return
	}
	writeJSON(w, map[string]any{"runs": runs})
}

func (a *App) isOperator(r *http.Request) bool {
	// Hashing first keeps the token's length from showing in the time taken.
	given := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	wanted := sha256.Sum256([]byte("Bearer " + a.settings.OperatorToken))
	return a.settings.OperatorToken != "" && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

// isLocal is false once the server has a public address, since a reverse proxy with default settings
// sends a stranger's request from loopback with no header of its own. nginx then also speaks HTTP/1.0.
// The Host header counts too, since a web page can point its own name at loopback.
func (a *App) isLocal(r *http.Request) bool {
	proxied := !r.ProtoAtLeast(1, 1) || slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" })
	return !a.isPublic() && !proxied && web.IsLoopback(r.RemoteAddr) && web.IsLoopback(r.Host)
}

func (a *App) isPublic() bool {
	address := a.settings.URL
	if a.vault != nil {
		address = a.vault.URL()
	}
	parsed, err := url.Parse(address)
	return address != "" && (err != nil || !web.IsLoopback(parsed.Host))
}

func (a *App) databaseFailed(w http.ResponseWriter, err error) {
	a.log.Error().Err(err).Msg("The database does not answer")
	http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
