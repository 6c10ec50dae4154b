package egress

import (
	"io"
	"net/http"
	"net/url"
	"strings"
)

const actionsCacheHost = "actions-cache.pipeproof.invalid"

// ActionsCacheURL is a stand-in for GitHub's cache service, without which some actions fail. It never has an entry.
const ActionsCacheURL = "https://" + actionsCacheHost + "/"

// serveActionsCache accepts what an action saves, and drops it. It reports whether the request was for it.
func serveActionsCache(w http.ResponseWriter, req *http.Request, u *url.URL) bool {
	if u.Hostname() != actionsCacheHost {
		return false
	}
	_, _ = io.Copy(io.Discard, req.Body) // the answer is the same if the job hangs up
	if reservesEntry := req.Method == http.MethodPost && strings.HasSuffix(u.Path, "/caches"); reservesEntry {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"cacheId":1}`)
		return true
	}
	w.WriteHeader(http.StatusNoContent)
	return true
}
