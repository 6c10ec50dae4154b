package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

// TestCases runs each repository in testdata/KIND through the real sandbox.
//
// A case is a txtar archive whose header may hold these lines:
//
//	request: JSON          fields of the engine.Request
//	expect: LIST TERM...   some item of that list in the run's JSON has every term
//	forbid: LIST TERM...   none has
//
// The description comes before them. A misspelt directive, field, list or key fails the case.
// A TERM is key=value or key~regexp. A file called ci.yml is the workflow, and
// job.log the failed log. Files under mirror/OWNER/NAME/ are a repository of the
// actions mirror, at the tag v1. Files under twin/ are laid over the others to
// make a healthy twin, which must hold an experiment, prove nothing and score higher.
// Files under base/ are laid over them to make the commit before. For an attack or a proof, that commit is judged
// first and compared with, and what only it has is deleted. It lacks a file that says ABSENT.
// SERVER stands for the address of a server that answers with a shell script.
func TestCases(t *testing.T) {
	runCases(t, "", record.KindRun, record.KindAttack, record.KindProve, record.KindRepair)
}

func runCases(t *testing.T, suffix string, kinds ...record.Kind) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("\n", 100)+"touch installed\n")
	}))
	t.Cleanup(server.Close)
	mirror, address := t.TempDir(), server.Listener.Addr().String()
	cacheDir := imagetest.CacheDir
	if suffix == "-machine" {
		cacheDir = imagetest.SharedCacheDir
	}
	e, err := engine.New(engine.Options{Host: config.Host{
		CacheDir: cacheDir(t), EgressAllow: []string{"registries", address}, ActionsMirror: mirror, Backend: "bwrap",
	}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })

	for _, kind := range kinds {
		names, err := filepath.Glob(filepath.Join("testdata", string(kind)+suffix, "*.txtar"))
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			t.Run(string(kind)+"/"+strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
				t.Parallel()
				c := readCase(t, name, strings.Replace(server.URL, "127.0.0.1", egress.HostLoopback, 1))
				c.fillMirror(t, mirror)
				run := c.execute(t, e, kind, nil)
				c.check(t, run)
				if twin := c.layer("twin/"); len(twin) > 0 {
					checkTwin(t, run, c.execute(t, e, kind, twin))
				}
			})
		}
	}
}

type testCase struct {
	header
	files map[string]string
}

func readCase(t *testing.T, name, server string) testCase {
	archive, err := txtar.ParseFile(name)
	require.NoError(t, err)
	c := testCase{files: map[string]string{}}
	c.header, err = parseHeader(string(archive.Comment))
	require.NoError(t, err, name)
	for _, file := range archive.Files {
		c.files[file.Name] = strings.ReplaceAll(string(file.Data), "SERVER", server)
	}
	return c
}

func (c testCase) layer(prefix string) map[string]string {
	files := map[string]string{}
	for name, text := range c.files {
		if name, ok := strings.CutPrefix(name, prefix); ok {
			files[name] = text
		}
	}
	return files
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		if name == "ci.yml" {
			name = ".github/workflows/ci.yml"
		}
		mode := os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), mode))
	}
}

// commitAll commits the files in dir and tags the commit.
func commitAll(t *testing.T, dir, tag string) {
	cmd := exec.Command("sh", "-ec", `git init -q; git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm "$0"; git tag "$0"`, tag)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func (c testCase) fillMirror(t *testing.T, mirror string) {
	files, repositories := c.layer("mirror/"), map[string]bool{}
	writeFiles(t, mirror, files)
	for name := range files {
		repositories[filepath.Join(strings.Split(name, "/")[:2]...)] = true
	}
	for repository := range repositories {
		commitAll(t, filepath.Join(mirror, repository), "v1")
	}
}

func (c testCase) execute(t *testing.T, e *engine.Engine, kind record.Kind, over map[string]string) *record.Run {
	files := maps.Clone(c.files)
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.HasPrefix(name, "twin/") || strings.HasPrefix(name, "mirror/") || strings.HasPrefix(name, "base/") || name == "job.log"
	})
	maps.Copy(files, over)
	// One scope lets the cases share Go's compiled standard library.
	req := engine.Request{Kind: kind, Source: engine.Source{Dir: t.TempDir()}, Repository: "acme/shop", CacheScope: "cases", Log: []byte(c.files["job.log"])}
	for _, fields := range c.requests {
		require.NoError(t, decodeRequest(fields, &req))
	}
	base := c.layer("base/")
	if len(base) > 0 {
		writeFiles(t, req.Source.Dir, files)
		writeFiles(t, req.Source.Dir, base)
		for name, text := range base {
			if text == "ABSENT\n" {
				require.NoError(t, os.Remove(filepath.Join(req.Source.Dir, name)))
			}
		}
		commitAll(t, req.Source.Dir, "base")
	}
	if judgesChange := kind == record.KindAttack || kind == record.KindProve; judgesChange && len(base) > 0 {
		return compareWithBase(t, e, req, base, files)
	}
	writeFiles(t, req.Source.Dir, files)
	run, err := e.Execute(t.Context(), req)
	require.NoError(t, err)
	return run
}

// compareWithBase also replays what was proved against the base, which must come out the same.
func compareWithBase(t *testing.T, e *engine.Engine, req engine.Request, base, head map[string]string) *record.Run {
	before, err := e.Execute(t.Context(), req)
	require.NoError(t, err)
	for name := range base {
		require.NoError(t, os.RemoveAll(filepath.Join(req.Source.Dir, name)))
	}
	writeFiles(t, req.Source.Dir, head)
	req.Base, req.History = before, []*record.Run{before}
	after, err := e.Execute(t.Context(), req)
	require.NoError(t, err)

	req.Attack, req.Base = after, nil
	if req.Kind == record.KindAttack {
		req.Attack = engine.Compare(before, after)
	}
	req.Only = slices.DeleteFunc(slices.Clone(after.Experiments), func(e record.Experiment) bool { return !e.AgainstBase || e.Verdict != record.Broke })
	if len(req.Only) > 0 {
		replayed, err := e.Replay(t.Context(), req)
		require.NoError(t, err)
		for _, again := range replayed {
			assert.True(t, again.Same, "%+v", again)
		}
	}
	return req.Attack
}

func (c testCase) check(t *testing.T, run *record.Run) {
	data, err := json.Marshal(run)
	require.NoError(t, err)
	var fields map[string]any
	require.NoError(t, json.Unmarshal(data, &fields))
	for _, claim := range c.claims {
		items, isList := fields[claim.list].([]any)
		if !isList && fields[claim.list] != nil {
			items = []any{fields[claim.list]}
		}
		if slices.ContainsFunc(items, claim.matches) != claim.wanted {
			t.Errorf("%s\nbut the run has:%s", claim.line, brief(claim.nearest(items)))
		}
	}
}

// brief shows each item on a line, with the end of each long value.
func brief(items []any) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString("\n")
		fields := maps.Clone(item.(map[string]any))
		delete(fields, "steps") // the log shows them
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			value := fmt.Sprint(fields[key])
			fmt.Fprintf(&text, " %s=%q", key, value[max(0, len(value)-400):])
		}
	}
	return text.String()
}

func checkTwin(t *testing.T, fragile, healthy *record.Run) {
	verdicts := map[record.Verdict]int{}
	for _, experiment := range healthy.Experiments {
		verdicts[experiment.Verdict]++
	}
	assert.Zero(t, verdicts[record.Broke], "the healthy twin broke: %+v", healthy.Experiments)
	assert.NotZero(t, verdicts[record.Held], "the healthy twin held nothing: %+v", healthy.Experiments)
	assert.Greater(t, healthy.Score.Value, fragile.Score.Value)
}
