package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
)

const (
	sessionCookie = "pipeproof_session"
	setupCookie   = "pipeproof_setup"
	// GitHub's tokens for people last this long.
	sessionLife = 8 * time.Hour
	// What GitHub said that a person may read is trusted this long. Writing is checked each time.
	maxAccessAge   = 5 * time.Minute
	recheckTimeout = 2 * time.Minute
)

// viewer is who made a request. The zero value is a stranger.
type viewer struct {
	Name     string
	Operator bool

	scope  store.Scope
	access auth.Access
	// person is the GitHub token of someone who signed in there.
	person ghapp.Token
	// publishesTo is the repository of an API token.
	publishesTo *auth.TokenRepo
	// setupCookie is set only while it is good.
	setupCookie string
}

// requireAudience says why the viewer is not in an audience, or returns nil.
func (v viewer) requireAudience(needed audience) error {
	signedIn, hasSetupLink := v.Name != "", v.setupCookie != ""
	switch {
	case needed == anyone || v.Operator:
		return nil
	case needed == installers && hasSetupLink:
		return nil
	case needed == installers:
		return errNoSetupLink
	case !signedIn:
		return errSignedOut
	case needed == operators:
		return forbidden("Only this server's operators may see its settings.")
	}
	return nil
}

func (v viewer) role(repoID int64) ghapp.Role {
	if i, found := slices.BinarySearch(v.access.Repos, repoID); found {
		return ghapp.Role(v.access.Roles[i])
	}
	return ghapp.NoRole
}

// CanWrite decides which buttons to show. [server.require] decides what they may do.
func (v viewer) CanWrite(repoID int64) bool { return v.role(repoID) >= ghapp.Writer }

// CanAdminister is as [viewer.CanWrite].
func (v viewer) CanAdminister(repoID int64) bool {
	return v.scope.All || v.role(repoID) == ghapp.Admin
}

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// same takes a time that depends on neither the texts nor their lengths.
func same(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(digest(a)), []byte(digest(b))) == 1
}

func (c *call) cookie(name string) string {
	if cookie, err := c.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie deletes the cookie when its life is negative.
func (c *call) setCookie(name, value string, life time.Duration) {
	viaPublicHTTPS := strings.HasPrefix(c.server.Vault.URL(), "https:") && !IsLoopback(c.Host)
	secure := viaPublicHTTPS || c.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(c.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	})
}

// formToken is known only to pages that were rendered for these cookies.
func (c *call) formToken() string {
	return digest("form " + c.cookie(sessionCookie) + " " + c.cookie(setupCookie))
}

func (s *server) isOperatorToken(token string) bool {
	return s.Settings.OperatorToken != "" && same(token, s.Settings.OperatorToken)
}

func (s *server) identify(c *call) error {
	if header := c.Header.Get("Authorization"); strings.HasPrefix(header, "Bearer ") && c.isAPI() {
		return s.identifyBearer(c, strings.TrimPrefix(header, "Bearer "))
	}
	if cookie := c.cookie(setupCookie); cookie != "" {
		session, err := s.Auth.Session(c.ctx, cookie, maxAccessAge)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if session.Kind == auth.SetupSession {
			c.viewer.setupCookie = cookie
		}
	}
	if cookie := c.cookie(sessionCookie); cookie != "" {
		if err := s.identifySession(c, cookie); !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (v *viewer) holdOperatorToken() {
	v.Name, v.Operator, v.scope = "operator", true, store.Scope{All: true}
}

func (s *server) identifyBearer(c *call, token string) error {
	if s.isOperatorToken(token) {
		c.viewer.holdOperatorToken()
		return nil
	}
	repo, err := s.Auth.UseAPIToken(c.ctx, token)
	if errors.Is(err, store.ErrNotFound) {
		return problem{http.StatusUnauthorized, "The token is not known. It may have been revoked."}
	} else if err != nil {
		return err
	}
	c.viewer = viewer{Name: "API token", scope: store.Only(repo.ID), publishesTo: &repo}
	return nil
}

// identifySession returns [store.ErrNotFound] for a session that is no longer good.
func (s *server) identifySession(c *call, cookie string) error {
	session, err := s.Auth.Session(c.ctx, cookie, maxAccessAge)
	if err != nil {
		return err
	}
	token, err := s.Vault.Unseal(sessionCookie, session.Sealed)
	switch {
	case err != nil:
		return store.ErrNotFound
	case session.Kind == auth.OperatorSession && s.isOperatorToken(string(token)): // the token may have been changed since
		c.viewer.holdOperatorToken()
		return nil
	case session.Kind != auth.PersonSession:
		return store.ErrNotFound
	}
	person := ghapp.Token{Secret: string(token)}
	if session.Stale {
		if session.Access, err = s.recheck(c.ctx, cookie, person, session.AsOf); err != nil {
			return err
		}
	}
	v := &c.viewer
	v.Name, v.person, v.access, v.scope = session.Login, person, session.Access, store.Scope{Repos: session.Repos}
	v.Operator = session.Operator || slices.ContainsFunc(s.Settings.Operators, func(login string) bool { return strings.EqualFold(login, session.Login) })
	return nil
}

// recheck asks GitHub once for all of a session's waiting requests. If it cannot say, they see nothing.
func (s *server) recheck(ctx context.Context, cookie string, person ghapp.Token, now time.Time) (auth.Access, error) {
	shared, err, _ := s.rechecking.Do(cookie, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recheckTimeout)
		defer cancel()
		roles, err := s.GitHub.Roles(ctx, person)
		if ghapp.Status(err) == http.StatusUnauthorized {
			return nil, errors.Join(store.ErrNotFound, s.Auth.EndSession(ctx, cookie))
		} else if err != nil {
			return nil, s.fromGitHub("ask GitHub what you may see", err)
		}
		var access auth.Access
		for _, id := range slices.Sorted(maps.Keys(roles)) {
			if roles[id] >= ghapp.Reader {
				access.Repos, access.Roles = append(access.Repos, id), append(access.Roles, byte(roles[id]))
			}
		}
		return access, s.Auth.SaveAccess(ctx, cookie, access, now)
	})
	access, _ := shared.(auth.Access)
	return access, err
}

// require asks GitHub for the viewer's role at this moment. The operator token may change
// a repository's settings on this server, but may not act for anyone on GitHub.
func (s *server) require(c *call, least ghapp.Role, repoID int64, name string) (err error) {
	hasOperatorToken := c.viewer.scope.All
	if hasOperatorToken && least == ghapp.Admin {
		return nil
	}
	role := ghapp.NoRole
	if c.viewer.person.Secret != "" {
		if role, err = s.GitHub.RoleIn(c.ctx, c.viewer.person, repoID, name); err != nil {
			return s.asPerson("ask GitHub what you may do", err)
		}
	}
	if role < least {
		return forbidden("This needs " + map[ghapp.Role]string{ghapp.Writer: "write", ghapp.Admin: "admin"}[least] + " access to " + name + " on GitHub.")
	}
	return nil
}
