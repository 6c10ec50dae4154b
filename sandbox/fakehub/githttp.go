package fakehub

import (
	"compress/gzip"
	"io"
	"net/http"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// serveGit speaks git's smart HTTP protocol. The App writes through the REST
// API, so only a hub that asks for it takes pushes.
func (h *Hub) serveGit(w http.ResponseWriter, r *http.Request, name, service string) {
	repo, status := h.authoriseGit(r, name)
	if repo == nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, http.StatusText(status), status)
		return
	}
	if h.options.Pushed != nil && (service == receivePack || r.URL.Query().Get("service") == receivePack) {
		repo.servePush(w, r)
		return
	}
	git := hostgit.Repo{Dir: repo.git.Dir, Env: []string{"GIT_PROTOCOL=version=2"}}
	args := []string{"upload-pack", "--stateless-rpc", "."}
	var body io.Reader = r.Body
	switch {
	case service == "info/refs" && r.URL.Query().Get("service") == "git-upload-pack":
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		args = append(args, "--advertise-refs")
	case service == "git-upload-pack":
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
	default:
		http.Error(w, "Only fetching is served.", http.StatusForbidden)
		return
	}
	if r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	cmd := git.Command(r.Context(), args...)
	cmd.Stdin, cmd.Stdout = body, w
	_ = cmd.Run() // git tells the client of its errors in the stream
}

func (h *Hub) authoriseGit(r *http.Request, name string) (*Repo, int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	repo := h.repos[name]
	_, secret, given := r.BasicAuth()
	if !given && repo != nil && !repo.Private {
		return repo, http.StatusOK
	}
	c := &call{header: http.Header{}, repo: repo, token: h.liveToken(secret)}
	if c.token == nil {
		return nil, http.StatusUnauthorized
	}
	if refusal, isYoung := h.refuseYoung(c); isYoung {
		return nil, refusal.status
	}
	if refusal, ok := c.permit("contents:read"); !ok {
		return nil, refusal.status
	}
	return repo, http.StatusOK
}
