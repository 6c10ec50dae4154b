package rules_test

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

const workflowPath = ".github/workflows/ci.yml"

// fixture is one small repository. In testdata/RULE.txtar, a file named CASE is
// its workflow, CASE:PATH is another file of it, and CASE.fixed is its workflow
// after --fix. A line that must be found ends in a comment: `finds: SEVERITY`.
type fixture struct {
	name  string
	files []txtar.File
	fixed string
}

func fixturesOf(t *testing.T, rule *rules.Rule) []*fixture {
	archive, err := txtar.ParseFile(path.Join("testdata", rule.ID+".txtar"))
	require.NoError(t, err)
	var fixtures []*fixture
	for _, file := range archive.Files {
		name, inside, ok := strings.Cut(file.Name, ":")
		name, fixed := strings.CutSuffix(name, ".fixed")
		if len(fixtures) == 0 || fixtures[len(fixtures)-1].name != name {
			fixtures = append(fixtures, &fixture{name: name})
		}
		f := fixtures[len(fixtures)-1]
		switch {
		case fixed:
			f.fixed = string(file.Data)
		case ok:
			f.files = append(f.files, txtar.File{Name: inside, Data: file.Data})
		default:
			f.files = append(f.files, txtar.File{Name: workflowPath, Data: file.Data})
		}
	}
	return fixtures
}

// whole makes a workflow of a fragment in which a job's keys stand at the top.
func whole(fragment string) string {
	text := "\n" + fragment
	if !strings.Contains(text, "\nsteps:") {
		return fragment
	}
	var top, job string
	inJob := false
	for line := range strings.Lines(fragment) {
		if key, _, _ := strings.Cut(line, ":"); line[0] != ' ' {
			inJob = !slices.Contains([]string{"name", "on", "permissions", "concurrency"}, key)
		}
		if inJob {
			job += "    " + line
		} else {
			top += line
		}
	}
	if !strings.Contains(text, "\non:") {
		top += "on: push\n"
	}
	if !strings.Contains(text, "\npermissions:") {
		top += "permissions: {}\n"
	}
	if !strings.Contains(text, "\nruns-on:") {
		job = "    runs-on: ubuntu-latest\n" + job
	}
	return top + "jobs:\n  build:\n" + job
}

var marker = regexp.MustCompile(` +(?:#|//) finds: (\w+)`)

// build returns the repository without its markers, and the findings that they ask for.
func (f *fixture) build() (fstest.MapFS, []string) {
	fsys, want := fstest.MapFS{}, []string{}
	for _, file := range f.files {
		text := whole(string(file.Data))
		for i, line := range strings.Split(text, "\n") {
			if found := marker.FindStringSubmatch(line); found != nil {
				want = append(want, fmt.Sprintf("%s:%d %s", file.Name, i+1, found[1]))
			}
		}
		fsys[file.Name] = &fstest.MapFile{Data: []byte(marker.ReplaceAllString(text, ""))}
	}
	return fsys, want
}

func audit(t *testing.T, fsys fstest.MapFS, rule *rules.Rule) []record.Finding {
	var settings config.Repo
	if file := fsys[config.RepoFile]; file != nil {
		var err error
		settings, err = config.ParseRepo(file.Data)
		require.NoError(t, err)
	}
	settings.Audit.Pedantic = rule.Pedantic
	out, err := rules.Run(t.Context(), rules.Input{FS: fsys, Base: fstest.MapFS{}, Settings: settings, Lookup: world{}})
	require.NoError(t, err)
	require.Empty(t, out.Skipped)
	require.Empty(t, out.NotRun)
	return slices.DeleteFunc(out.Findings, func(f record.Finding) bool { return f.Rule != rule.ID })
}

func places(findings []record.Finding) []string {
	got := []string{}
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s:%d %s", f.File, f.Line, f.Severity))
	}
	return got
}

// world is a GitHub in which every repository has the same history.
type world struct{}

func commit(digit string) string { return strings.Repeat(digit, 40) }

func (world) Archived(_ context.Context, repo string) (bool, error) {
	return repo == "acme/retired", nil
}

func (world) Refs(context.Context, string) (lookup.Refs, error) {
	return lookup.Refs{
		Tags:     map[string]string{"v1.0.0": commit("1"), "v1.2.0": commit("2"), "v1": commit("2"), "stable": commit("2")},
		Branches: map[string]string{"main": commit("4"), "stable": commit("4")},
	}, nil
}

func (world) Contains(_ context.Context, _, tip, hash string) (bool, error) { return hash <= tip, nil }

func (world) Commit(_ context.Context, _, hash string) (string, error) { return hash, nil }

func (world) File(_ context.Context, repo, _, name string) ([]byte, error) {
	switch {
	case strings.HasPrefix(name, ".github/workflows/"):
		return []byte("on: workflow_call\njobs: {a: {runs-on: x, steps: [run: make]}}"), nil
	case repo == "acme/composite":
		return []byte("inputs: {text: {}}\nruns: {using: composite, steps: [{shell: bash, run: 'echo ${{ inputs.text }}'}, uses: other/tool@main]}"), nil
	default:
		return []byte("runs: {using: node24, main: index.js}"), nil
	}
}

func (world) Advisories(_ context.Context, packages []lookup.Package) ([][]lookup.Advisory, error) {
	found := make([][]lookup.Advisory, len(packages))
	for i, p := range packages {
		if p.Version == "1.0.0" {
			found[i] = []lookup.Advisory{{ID: "GHSA-test", Summary: "Leaks secrets", Severity: "high", Fixed: []string{"1.2.0"}}}
		}
	}
	return found, nil
}
