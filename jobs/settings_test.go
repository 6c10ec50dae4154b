package jobs_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const injectionOff = "rules:\n  template-injection: off\n"

func TestWhereSettingsComeFrom(t *testing.T) {
	for name, c := range map[string]struct{ base, head, shared, want string }{
		"not the change":                {head: injectionOff, want: "failure"},
		"the base branch":               {base: injectionOff, want: "success"},
		"the owner's shared ones":       {shared: injectionOff, want: "success"},
		"its own before those shared":   {base: "fail_below: 1\n", shared: injectionOff, want: "failure"},
		"a score that falls too far":    {base: "rules:\n  template-injection: low\nfail_below: 100\n", want: "failure"},
		"a score that falls not so far": {base: "rules:\n  template-injection: low\nfail_below: 80\n", want: "success"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, &scripted{}, with(ci(healthy), config.RepoFile, c.base))
			w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: ".github", Private: true}, with(readme("Hello"), config.RepoFile, c.shared))
			change := ci(injected)
			if c.head != "" {
				change[config.RepoFile] = c.head
			}
			w.OpenPull("change", change)
			for _, token := range w.Settle().Tokens {
				assert.Len(t, token.Repositories, 1)
			}
			assert.Equal(t, c.want, w.Check(record.KindAudit).Conclusion)
		})
	}
}

func TestSettingsMistakeIsShownWithItsLine(t *testing.T) {
	const mistaken = "comment: auto\nfail_bellow: 80\n"
	w := start(t, &scripted{}, ci(healthy))

	w.OpenPull("breaks", fakehub.Files{config.RepoFile: mistaken})
	w.Settle()
	audit := w.Check(record.KindAudit)
	assert.Equal(t, "failure", audit.Conclusion)
	assert.Contains(t, audit.Summary, "line 2")
	assert.Equal(t, []any{config.RepoFile, 2}, []any{audit.Annotations[0].Path, audit.Annotations[0].StartLine})

	w.Commit("main", fakehub.Files{config.RepoFile: mistaken})
	w.OpenPull("innocent", readme("Hello"))
	w.Settle()
	audit = w.Check(record.KindAudit)
	assert.Equal(t, "neutral", audit.Conclusion)
	assert.Contains(t, audit.Summary, "on `main` has a mistake on line 2")
}

func TestSuppressionsThatAChangeAddsAreListed(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	w.OpenPull("change", ci(injected+" # zizmor: ignore[template-injection]"))
	w.Settle()
	audit := w.Check(record.KindAudit)
	assert.Equal(t, "success", audit.Conclusion)
	assert.Contains(t, audit.Summary, "### Suppressed by this change\n\n- `template-injection`")
}

func TestCommentSetting(t *testing.T) {
	for name, c := range map[string]struct {
		setting  string
		change   fakehub.Files
		comments int
	}{
		"auto, for a harmless change to CI": {"auto", ci(healthy, "make lint"), 1},
		"always":                            {"always", readme("Hello"), 1},
		"never":                             {"never", ci(injected), 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, &scripted{}, with(ci(healthy), config.RepoFile, "comment: "+c.setting+"\n"))
			w.OpenPull("change", c.change)
			got := w.Settle()
			assert.Len(t, got.Comments, c.comments)
			assert.Empty(t, got.ReviewComments)
		})
	}
}

func TestLockedDependenciesThatAChangeAddsAreLookedUp(t *testing.T) {
	osv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		if strings.HasSuffix(r.URL.Path, "querybatch") {
			fmt.Fprint(w, `{"results": [{"vulns": [{"id": "GHSA-test"}]}]}`)
			return
		}
		fmt.Fprint(w, `{"id": "GHSA-test", "summary": "Runs any code", "database_specific": {"severity": "CRITICAL"}}`)
	}))
	t.Cleanup(osv.Close)
	w := start(t, &scripted{}, ci(healthy), func(s *config.Server) { s.Offline, s.OSVURL = false, osv.URL })
	w.OpenPull("change", fakehub.Files{
		"package-lock.json": `{"lockfileVersion": 3, "packages": {"node_modules/left-pad": {"version": "1.0.0"}}}`,
	})

	got := w.Settle()
	assert.Contains(t, w.Check(record.KindAudit).Summary, "GHSA-test")
	assert.NotContains(t, w.Check(record.KindAudit).Summary, "not run")
	require.Len(t, got.Comments, 1)
	assert.Contains(t, got.Comments[0].Body, "left-pad")
}
