package fakehub

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

const (
	maxJWTLife = 10 * time.Minute
	tokenLife  = time.Hour
)

// Token is an installation token that the App asked for.
type Token struct {
	// Access is "write" if any permission is, and otherwise "read".
	Access      string            `json:"access"`
	Permissions map[string]string `json:"permissions"`
	// Repositories is nil for a token that reaches the whole installation.
	Repositories []string `json:"repositories"`
	Revoked      bool     `json:"revoked"`
	Secret       string   `json:"-"`

	owner           string
	minted, expires time.Time
	// number is its place among the hub's tokens.
	number int
}

// ExpireTokens ends the life of every token that exists.
func (h *Hub) ExpireTokens() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, token := range h.tokens {
		token.expires = time.Time{}
	}
}

func allows(granted map[string]string, name, level string) bool {
	return granted[name] == "write" || granted[name] == "read" && level == "read"
}

func (t *Token) reaches(repo *Repo) bool {
	return repo.Owner == t.owner && !repo.NotInstalled &&
		(t.Repositories == nil || slices.Contains(t.Repositories, repo.FullName()))
}

func (h *Hub) authorise(c *call, needs string) (refusal reply, ok bool) {
	_, secret, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if needs == asApp {
		if err := h.checkJWT(secret); err != nil {
			return refuse(http.StatusUnauthorized, err.Error()), false
		}
		return reply{}, true
	}
	if needs == asAnyone {
		return reply{}, true
	}
	if c.person = h.people[secret]; c.person != "" {
		return h.authorisePerson(c, needs)
	}
	if c.token = h.liveToken(secret); c.token == nil || needs == asPerson {
		return refuse(http.StatusUnauthorized, "Bad credentials"), false
	}
	c.repo = h.repos[c.PathValue("owner")+"/"+c.PathValue("repo")]
	if refusal, isYoung := h.refuseYoung(c); isYoung {
		return refusal, false
	}
	if !h.charge(c) {
		return refuse(http.StatusForbidden, "API rate limit exceeded for installation"), false
	}
	if c.PathValue("repo") == "" {
		return reply{}, true
	}
	return c.permit(needs)
}

// permit lets any token read a public repository, as GitHub does.
func (c *call) permit(needs string) (refusal reply, ok bool) {
	name, level, _ := strings.Cut(needs, ":")
	switch {
	case c.repo == nil || c.repo.Private && !c.token.reaches(c.repo):
		return notFound(), false
	case c.token.reaches(c.repo) && allows(c.token.Permissions, name, level), !c.repo.Private && level == "read":
		return reply{}, true
	}
	c.header.Set("X-Accepted-GitHub-Permissions", name+"="+level)
	return refuse(http.StatusForbidden, "Resource not accessible by integration"), false
}

func (h *Hub) liveToken(secret string) *Token {
	return find(h.tokens, func(t *Token) bool { return t.Secret == secret && !t.Revoked && time.Now().Before(t.expires) })
}

func (h *Hub) checkJWT(text string) error {
	var claims jwt.RegisteredClaims
	key := func(*jwt.Token) (any, error) { return &h.options.Key.PublicKey, nil }
	_, err := jwt.ParseWithClaims(text, &claims, key, jwt.WithValidMethods([]string{"RS256"}))
	switch {
	case err != nil:
		return fmt.Errorf("the JSON web token is not valid: %w", err)
	case claims.Issuer != strconv.Itoa(AppID):
		return fmt.Errorf("the issuer %q is not this App", claims.Issuer)
	case claims.IssuedAt == nil || claims.ExpiresAt == nil || time.Until(claims.ExpiresAt.Time) > maxJWTLife:
		return fmt.Errorf("the JSON web token needs iat, and an exp at most %v ahead", maxJWTLife)
	}
	return nil
}

func (h *Hub) installedOwner(id int64) string {
	for owner, installation := range h.installations {
		if installation == id {
			return owner
		}
	}
	return ""
}

func (h *Hub) getApp(*call) reply { return reply{http.StatusOK, h.appJSON()} }

func (h *Hub) getInstallation(c *call) reply {
	owner := h.installedOwner(c.number("installation_id"))
	if owner == "" {
		return notFound()
	}
	return reply{http.StatusOK, h.installationJSON(owner)}
}

// mintToken grants all that the installation has on any axis that the request
// leaves out.
func (h *Hub) mintToken(c *call) reply {
	var request struct {
		Repositories  []string
		RepositoryIDs []int64 `json:"repository_ids"`
		Permissions   map[string]string
	}
	if len(c.body) > 0 && !c.decode(&request) {
		return badJSON()
	}
	token := &Token{
		Access:      "read",
		Permissions: request.Permissions,
		Secret:      fmt.Sprintf("ghs_%d_%s.%s-%s", AppID, rand.Text(), rand.Text(), rand.Text()),
		owner:       h.installedOwner(c.number("installation_id")),
		minted:      time.Now(),
		expires:     time.Now().Add(tokenLife),
		number:      len(h.tokens),
	}
	if token.owner == "" {
		return notFound()
	}
	if len(token.Permissions) == 0 {
		token.Permissions = maps.Clone(h.options.Permissions)
	}
	for name, level := range token.Permissions {
		if !allows(h.options.Permissions, name, level) {
			return invalid("The permissions requested are not granted to this installation.")
		}
		if level == "write" {
			token.Access = "write"
		}
	}
	token.Permissions["metadata"] = "read"
	var names []string
	for _, repo := range h.repos {
		if token.reaches(repo) && (slices.Contains(request.Repositories, repo.Name) || slices.Contains(request.RepositoryIDs, repo.ID)) {
			names = append(names, repo.FullName())
		}
	}
	if len(names) != len(request.Repositories)+len(request.RepositoryIDs) {
		return invalid("There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	token.Repositories = names
	h.tokens = append(h.tokens, token)
	return reply{http.StatusCreated, object{"token": token.Secret, "expires_at": stamp(token.expires), "permissions": token.Permissions}}
}

func revokeToken(c *call) reply {
	c.token.Revoked = true
	return reply{status: http.StatusNoContent}
}

func getPermission(c *call) reply {
	login := c.PathValue("username")
	level := cmp.Or(c.repo.role(login), "read")
	return reply{http.StatusOK, object{"permission": level, "role_name": level, "user": with(c.repo.hub.userJSON(login), object{"role_name": level})}}
}
