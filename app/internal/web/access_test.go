package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/internal/web"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// changes returns everything that a form can change.
func (s *site) changes() []string {
	return s.column(`
		SELECT action FROM audit_log UNION ALL SELECT state FROM fixes UNION ALL SELECT badge::text FROM repositories
		UNION ALL SELECT name FROM api_tokens UNION ALL SELECT md5(sealed) FROM secrets UNION ALL SELECT login FROM operators ORDER BY 1`)
}

// filler puts acme/shop's own names in a route's pattern.
func (s *site) filler() *strings.Replacer {
	return strings.NewReplacer(
		"{$}", "", "{owner}", "acme", "{name}", "shop", "tokens/{id}", "tokens/"+s.column(`SELECT min(id)::text FROM api_tokens`)[0],
		"{id}/logs/{job}", s.newestRun(record.KindAttack)+"/logs/0", "{id}", s.newestRun(record.KindRepair), "{key}", s.fixKey())
}

func split(pattern string) (method, path string) {
	if method, path, ok := strings.Cut(pattern, " "); ok {
		return method, path
	}
	return http.MethodGet, "/unknown"
}

var everyField = []string{"public", "on", "token_name", "stolen", "reason", "no", "chain", "fix", "model", "m", "api", "anthropic", "max_reruns", "9"}

func TestNobodyElseSeesAnythingOnAnyRoute(t *testing.T) {
	s := startSite(t)
	other := s.CreateRepo(fakehub.RepoOptions{Owner: "rival", Name: "site", Private: true}, fakehub.Files{"README.md": "Hello"})
	other.SetRole("outsider", "admin")
	require.NoError(t, s.Hub.Install(t.Context(), "rival"))
	s.Await("the first audit", func() bool { return len(s.column(`SELECT name FROM repositories WHERE summary IS NULL`)) == 0 })
	owner := s.signIn(fakehub.Maintainer)
	require.Equal(t, http.StatusCreated, s.bearer(owner.newToken("acme/shop")).publish(siegeRecord("acme-agent", true)).status)
	outsiderToken := s.signIn("outsider").newToken("rival/site")
	fill, before := s.filler(), s.changes()
	absent := strings.NewReplacer("{owner}", "no", "{name}", "such", "{id}", "7", "{job}", "0", "{key}", "00000000-0000-0000-0000-000000000000")
	secrets := []string{
		"acme/shop", "acme-agent", "add-discounts", "masked-exit-code", "total.go", "example.com/shop", "3,500", `"tokens":3500`, `"waiting":1,"open"`,
		"resilience", s.Repo.Head(t.Context(), "add-discounts")[:7],
	}
	tells := func(got answer) (told []string) {
		for _, secret := range secrets {
			if strings.Contains(got.body, secret) {
				told = append(told, secret)
			}
		}
		return told
	}

	for _, pattern := range web.Patterns() {
		method, path := split(pattern)
		named := strings.Contains(strings.TrimSuffix(path, "{$}"), "{")
		open := strings.HasPrefix(path, "/login") || strings.HasPrefix(path, "/auth/") || path == "/logout"
		aboutServer := open || path == "/unknown" || strings.Contains(path, "/settings") || strings.HasPrefix(path, "/setup")
		if method == http.MethodGet && !aboutServer {
			assert.NotEmpty(t, tells(owner.get(fill.Replace(path))), "the owner must see something at %s, or this test proves nothing", path)
		}
		for name, c := range map[string]*client{"a stranger": s.stranger(), "an outsider": s.signIn("outsider"), "an outsider's token": s.bearer(outsiderToken)} {
			ask := func(path string) answer {
				if method == http.MethodGet {
					return c.get(path)
				}
				return c.post(path, everyField...)
			}
			got, who := ask(fill.Replace(path)), fmt.Sprint(name, ": ", pattern)
			assert.Empty(t, tells(got), who)
			assert.Less(t, got.status, http.StatusInternalServerError, who)
			assert.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'", who)
			if !open && (named || aboutServer || name == "a stranger") {
				assert.NotEqual(t, http.StatusOK, got.status, who)
			}
			if named && got.status != http.StatusSeeOther {
				assert.Equal(t, ask(absent.Replace(path)).body, got.body, "%s must look like something that is not there", who)
			}
		}
	}
	outsider := s.signIn("outsider")
	for _, filtered := range []string{"/runs?repo=acme/shop", "/runs?before=" + s.newestRun(record.KindRepair), "/overview?q=shop", "/overview?rule=masked-exit-code"} {
		assert.Empty(t, tells(outsider.get("/api/v1"+filtered)), filtered)
	}
	assert.Contains(t, outsider.get("/").body, "rival/site")
	assert.Equal(t, before, s.changes())
}

func TestFormsNeedTheirOwnPageAndTheRightRole(t *testing.T) {
	s := startSite(t)
	admin, reader := s.signIn(fakehub.Maintainer), s.signIn("reader")
	admin.newToken("acme/shop")
	fill, before := s.filler(), s.changes()
	othersToken := match(t, formToken, reader.get("/").body)
	crossSite := *admin
	crossSite.header = http.Header{"Sec-Fetch-Site": {"cross-site"}}

	for _, pattern := range web.Patterns() {
		method, path := split(fill.Replace(pattern))
		if method != http.MethodPost {
			continue
		}
		assert.Equal(t, http.StatusForbidden, admin.send(method, path, form(everyField...)).status, "with no token: %s", path)
		assert.Equal(t, http.StatusForbidden, admin.send(method, path, form(append(everyField, "csrf", othersToken)...)).status, "with another's: %s", path)
		assert.Equal(t, http.StatusForbidden, crossSite.post(path, everyField...).status, "from another site: %s", path)
		if path != "/logout" {
			assert.Equal(t, http.StatusForbidden, reader.post(path, everyField...).status, "by a reader: %s", path)
		}
	}
	assert.Equal(t, http.StatusForbidden, s.signIn("writer").post("/repos/acme/shop/tokens", everyField...).status)
	assert.Equal(t, before, s.changes())
}

func TestAccessEndsWhenGitHubSaysSo(t *testing.T) {
	s := startSite(t)
	const repo = "/repos/acme/shop"
	age := func() { s.column(`UPDATE sessions SET checked_at = now() - interval '6 minutes' RETURNING login`) }
	writer := s.signIn("writer")
	require.Equal(t, http.StatusOK, writer.get(repo).status)

	s.Repo.SetRole("writer", "read")
	assert.Equal(t, http.StatusForbidden, writer.post("/approvals/"+s.fixKey()+"/approve").status, "writing is checked at once")

	age()
	s.Hub.Inject(fakehub.Fault{Route: "GET /user/installations", Status: http.StatusServiceUnavailable, Times: 1})
	assert.Equal(t, http.StatusBadGateway, writer.get(repo).status, "old access is not trusted while GitHub is down")
	assert.Equal(t, http.StatusOK, writer.get(repo).status)

	s.Repo.SetRole("writer", "")
	age()
	assert.Equal(t, http.StatusNotFound, writer.get(repo).status)

	s.Hub.Revoke("writer")
	age()
	assert.Equal(t, "/login?next=%2F", writer.get("/").header.Get("Location"))

	reader := s.signIn("reader")
	s.column(`UPDATE sessions SET expires_at = now() RETURNING login`)
	assert.Equal(t, http.StatusUnauthorized, reader.get("/api/v1/overview").status)
}

func TestSigningInAndOut(t *testing.T) {
	s := startSite(t)
	victim, other := s.stranger(), s.stranger()
	victim.get("/auth/start")
	assert.Equal(t, http.StatusBadRequest, victim.get(other.authorize(other.get("/auth/start"), "reader")).status, "another browser's code")

	back := victim.get(victim.authorize(victim.get("/auth/start?next=//elsewhere.test"), "reader"))
	assert.Equal(t, "/", back.header.Get("Location"))
	cookie := match(t, `(pipeproof_session=\w+);.*HttpOnly; SameSite=Lax`, strings.Join(back.header.Values("Set-Cookie"), "\n"))
	assert.NotContains(t, s.column(`SELECT encode(hash || sealed, 'escape') FROM sessions`)[0], "ghu_")
	copied := s.stranger()
	copied.header.Set("Cookie", cookie)
	assert.Equal(t, http.StatusOK, copied.get("/").status)
	victim.post("/logout")
	assert.Equal(t, http.StatusSeeOther, copied.get("/").status)

	operator := s.stranger()
	assert.Equal(t, http.StatusForbidden, operator.post("/login", "token", "a guess").status)
	operator.post("/login", "token", operatorToken)
	assert.Contains(t, operator.get("/").body, "acme/shop")
	assert.Equal(t, http.StatusForbidden, operator.post("/approvals/"+s.fixKey()+"/approve").status, "the token is nobody on GitHub")
	s.Settings.OperatorToken += " changed"
	s.Restart()
	assert.Equal(t, http.StatusSeeOther, operator.get(s.App.URL+"/").status)
}

func TestBadgeOfAPrivateRepositoryIsOptIn(t *testing.T) {
	s := startSite(t)
	const badge = "/repos/acme/shop/badge"
	admin := s.signIn(fakehub.Maintainer)
	assert.Equal(t, "no-store", admin.get(badge+".svg").header.Get("Cache-Control"))
	admin.post(badge, "public", "on")
	assert.Contains(t, s.stranger().get(badge+".svg").body, "resilience: "+s.column(`SELECT score::text FROM repositories`)[0])
	admin.post(badge)
	assert.Equal(t, http.StatusNotFound, s.stranger().get(badge+".svg").status)
}
