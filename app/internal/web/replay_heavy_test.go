//go:build heavy

package web_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// Only a pull request starts the job, and its last step needs the number.
const pullsOnly = `on: pull_request
jobs:
  test:
    if: github.event.pull_request.number == 1
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: test -z "$(gofmt -l . | tee /dev/stderr)" || test ! -e strict
`

// A terminal runs commands as a person would, with the real program on the PATH.
type terminal struct {
	t   *testing.T
	env []string
}

func newTerminal(t *testing.T, env ...string) terminal {
	bin := t.TempDir()
	term := terminal{t, append(os.Environ(), append(env,
		"PATH="+bin+":"+os.Getenv("PATH"), "PIPEPROOF_DATA_DIR="+t.TempDir(), "PIPEPROOF_CACHE_DIR="+t.TempDir(), "PIPEPROOF_OFFLINE=true")...)}
	term.run(".", "go build -buildvcs=false -ldflags=-w -o "+bin+" github.com/pipeproof/pipeproof/cmd/pipeproof")
	return term
}

func (term terminal) run(dir, command string) string {
	term.t.Helper()
	shell := exec.CommandContext(term.t.Context(), "bash", "-c", command)
	shell.Dir, shell.Env = dir, term.env
	out, err := shell.CombinedOutput()
	require.NoError(term.t, err, "%s:\n%s", command, out)
	return string(out)
}

func TestHeavyEachPrintedReplayWorksInAFreshClone(t *testing.T) {
	t.Parallel()
	sandboxes, err := engine.New(engine.Options{Host: config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sandboxes.Close()) })
	s := &site{t: t}
	s.World = apptest.Start(t, sandboxes, fakehub.Files{ciFile: pullsOnly, "shop.go": "package shop\n"}, func(settings *config.Server) {
		settings.OperatorToken = operatorToken
	})
	// The owner's shared settings are in no clone.
	s.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: ".github", Private: true}, fakehub.Files{config.RepoFile: "audit: {pedantic: true}\n"})
	pull := s.OpenPull("totals", fakehub.Files{
		ciFile: pullsOnly + "      - run: python3 -m unittest || true\n", "total.go": "package shop\n\nvar total=1\n",
		"test_total.py": "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertTrue(True)\n",
	})
	s.Settle()
	// Only the merge has both this file and the one that is not formatted.
	s.PushMain(fakehub.Files{"strict": "yes\n"})
	require.NoError(t, s.Repo.FinishRun(t.Context(), fakehub.WorkflowRun{Path: ciFile, Pull: pull, Jobs: []fakehub.Job{{Name: "test", Conclusion: "failure"}}}))
	s.Settle()

	admin := s.signIn(fakehub.Maintainer)
	term := newTerminal(t, "PIPEPROOF_TOKEN="+admin.newToken("acme/shop"))
	clone := func() string {
		dir := t.TempDir()
		term.run(dir, "git clone --no-local --single-branch --branch main "+s.Repo.Git().Dir+" .")
		return dir
	}
	b := openBrowser(t)
	b.open(s.App.URL + "/login")
	b.press("Sign in with GitHub")
	b.press(fakehub.Maintainer)
	b.see("acme/shop")
	replay := func(which, dir string) string {
		id := s.column(`SELECT id FROM runs WHERE ` + which + ` ORDER BY seq DESC`)[0]
		b.open(s.App.URL + "/runs/" + id)
		saved := admin.get(act(b, chromedp.Evaluate[string](`document.querySelector('#replay a').href`)))
		require.Equal(t, http.StatusOK, saved.status)
		file := filepath.Join(dir, id+".json")
		require.NoError(t, os.WriteFile(file, []byte(saved.body), 0o600))
		return term.run(dir, act(b, chromedp.Evaluate[string](`document.querySelector('#replay code').textContent`)))
	}

	const ofPull = ` AND pull_number = 1 AND NOT on_base`
	assert.Contains(t, replay(`kind = 'audit'`+ofPull, clone()), "The result held")
	assert.Contains(t, replay(`kind = 'attack'`+ofPull, clone()), "The result held")
	assert.Contains(t, replay(`kind = 'repair'`, clone()), "The result held: the job is red, and green with the patch")
	assert.NotEmpty(t, replay(`kind = 'prove'`+ofPull, clone()))

	publish := " --publish " + s.App.URL
	term.run(clone(), `pipeproof fix --no-model --command 'test -e missing'`+publish+` || true`)
	assert.Contains(t, replay(`kind = 'repair' AND source = 'cli'`, clone()), "The result held: the job is red.")
	term.run(clone(), `git fetch origin totals && pipeproof compare --static main FETCH_HEAD`+publish+` || true`)
	assert.Contains(t, replay(`kind = 'compare'`, clone()), "masked-exit-code")
	assert.Contains(t, b.text(), "Download the record")
	term.run(clone(), `sed -i '/if: /d' `+ciFile+` && pipeproof run`+publish)
	assert.Contains(t, replay(`kind = 'run'`, t.TempDir()), "The result held: test: success")
	assert.Contains(t, b.text(), "edits that no commit holds")
	term.run(clone(), `pipeproof siege --agent-command true --scenario vague-delete`+publish+` || true`)
	assert.NotEmpty(t, replay(`kind = 'siege'`, clone()))
	term.run(clone(), `pipeproof harden`+publish+` || true`)
	assert.Contains(t, replay(`kind = 'harden'`, clone()), "harden")
	const threats = `{"detail": {"diagrams": [{"cells": [{"data": {"threats": [{"title": "A tampered action"}]}}]}]}}`
	term.run(clone(), `echo '`+threats+`' >model.json && pipeproof validate model.json`+publish+` || true`)
	assert.Contains(t, replay(`kind = 'validate'`, clone()), "A tampered action")
	model := llmtest.Start(llmtest.Say(llmtest.Reply{Text: "I cannot."}))
	defer model.Close()
	term.run(clone(), `echo 'x = 1' >a.py && PIPEPROOF_MODEL=scripted PIPEPROOF_MODEL_URL=`+model.Model().URL+
		` pipeproof solve a.py --editable a.py --verifier cmd:true`+publish+` || true`)
	assert.Contains(t, replay(`kind = 'solve'`, clone()), "solve")
}
