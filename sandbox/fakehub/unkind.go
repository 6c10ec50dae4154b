package fakehub

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Unkindness turns on ways of the real GitHub that would only slow most tests down.
type Unkindness struct {
	// TokenLag is how long a new token is answered with 401, 403 or 404.
	// See octokit/auth-app.js issue 589, and akuity/kargo pull request 6630.
	TokenLag time.Duration
	// FrozenChecks keeps the conclusion of a completed check run. Reports differ on whether GitHub does.
	FrozenChecks bool
	// RateLimit is how many requests an installation may make in an hour. Zero is no limit.
	// An answer of 304 is free, as GitHub's page on best practices for its REST API says.
	RateLimit int
}

// SetUnkindness replaces the hub's.
func (h *Hub) SetUnkindness(unkind Unkindness) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.options.Unkind = unkind
}

// refuseYoung gives each token one of the three ways in which GitHub does not know it yet.
func (h *Hub) refuseYoung(c *call) (refusal reply, isYoung bool) {
	if time.Since(c.token.minted) >= h.options.Unkind.TokenLag {
		return reply{}, false
	}
	switch way := c.token.number % 3; {
	case way == 1 && c.repo != nil:
		return refuse(http.StatusForbidden, "Resource not accessible by integration"), true
	case way == 2 && c.repo != nil && c.repo.Private:
		return notFound(), true
	}
	return refuse(http.StatusUnauthorized, "Bad credentials"), true
}

// Requests counts what an owner's installation has used of its rate limit.
func (h *Hub) Requests(owner string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests[owner]
}

// charge counts a request against its installation, and reports false once the limit is used up.
func (h *Hub) charge(c *call) bool {
	limit, owner := h.options.Unkind.RateLimit, c.token.owner
	isAllowed := limit == 0 || h.requests[owner] < limit
	if isAllowed {
		h.requests[owner]++
	}
	if limit > 0 {
		c.header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
		c.header.Set("X-RateLimit-Remaining", strconv.Itoa(max(0, limit-h.requests[owner])))
		c.header.Set("X-RateLimit-Reset", fmt.Sprint(h.started.Add(time.Hour).Unix()))
	}
	return isAllowed
}

// isUnchanged tags a reply, and gives the request back to its installation if the client has that reply already.
func (h *Hub) isUnchanged(c *call, body []byte) bool {
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(body))
	c.header.Set("ETag", tag)
	if !strings.Contains(c.Header.Get("If-None-Match"), tag) {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.token != nil {
		h.requests[c.token.owner]--
	}
	return true
}

// listRefs serves the tags and the branches that the online rules ask for.
func listRefs(folder string) func(*call) reply {
	return func(c *call) reply {
		out, _ := c.repo.git.Line(c.Context(), "for-each-ref", "--format=%(objectname):%(refname:strip=2)", "refs/"+folder) // none on an error
		return reply{http.StatusOK, page(c, strings.Fields(out), func(ref string) object {
			commit, name, _ := strings.Cut(ref, ":")
			url := c.repo.url("/commits/" + commit)
			return with(urls(url, "zipball tarball"), object{"name": name, "node_id": name, "protected": false, "commit": object{"sha": commit, "url": url}})
		})}
	}
}

func listAdvisories(*call) reply { return reply{http.StatusOK, []object{}} }

func (h *Hub) listInstallations(c *call) reply {
	return reply{http.StatusOK, page(c, ownersOf(h.reposWhere(func(*Repo) bool { return true })), h.installationJSON)}
}

// Withdraw takes the App off a repository, and tells nobody.
func (r *Repo) Withdraw() {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.NotInstalled = true
}
