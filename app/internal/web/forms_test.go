package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestFormsSurviveSecondTriesAndSecondTabs(t *testing.T) {
	s := startSite(t)
	operator := s.signIn(fakehub.Maintainer)

	t.Run("a token", func(t *testing.T) {
		operator.newToken("acme/shop")
		assert.Equal(t, http.StatusConflict, operator.post("/repos/acme/shop/tokens", "token_name", "CI").status)
		ids := s.column(`SELECT id::text FROM api_tokens`)
		require.Len(t, ids, 1)
		for range 2 {
			assert.Equal(t, http.StatusSeeOther, operator.post("/repos/acme/shop/tokens/"+ids[0]+"/revoke").status)
		}
	})
	t.Run("a model", func(t *testing.T) {
		add := func(name, key string) answer {
			return operator.post("/settings/models", "chain", "advisor", "api", "openai", "endpoint", "http://127.0.0.1:1/v1", "model", name, "key", key)
		}
		assert.Equal(t, http.StatusSeeOther, add("small", "first-key").status)
		assert.Equal(t, http.StatusConflict, add("small", "first-key").status)
		assert.Contains(t, add("large", "second-key").body, "share one key")
		assert.Contains(t, operator.get("/settings").body, "Probe the models")
		assert.Equal(t, "/settings", operator.get("/settings/probe").header.Get("Location"))
	})
	t.Run("signing in and out", func(t *testing.T) {
		c := s.stranger()
		for _, tab := range []answer{c.get("/auth/start"), c.get("/auth/start")} {
			assert.Equal(t, "/", c.get(c.authorize(tab, "writer")).header.Get("Location"))
		}
		signOut := form("csrf", match(t, formToken, c.get("/").body))
		for range 2 {
			assert.Equal(t, "/login", c.send(http.MethodPost, "/logout", signOut).header.Get("Location"))
		}
	})
	t.Run("a withdrawn authorisation", func(t *testing.T) {
		writer := s.signIn("writer")
		writer.get("/")
		s.Hub.Revoke("writer")
		page := writer.get(s.decide(writer, "reject", "reason", "No").header.Get("Location")).body
		assert.Contains(t, page, "Nothing was changed")
		assert.Contains(t, page, "Sign in with GitHub")
	})
	t.Run("the list of runs", func(t *testing.T) {
		list := func(query string) []dashboard.RunSummary {
			var page struct{ Runs []dashboard.RunSummary }
			operator.json("/api/v1/runs?"+query, &page)
			return page.Runs
		}
		all := list("")
		assert.Equal(t, all, list("repo=SHO"))
		assert.Empty(t, list("repo=basket"))
		assert.Equal(t, all[:2], list("after="+all[2].ID))
		verified := list("status=verified")
		require.Len(t, verified, 1)
		assert.Equal(t, record.KindRepair, verified[0].Kind)
		assert.Contains(t, operator.get("/runs/"+verified[0].ID+"/patch").header.Get("Content-Disposition"), "attachment")
	})
}
