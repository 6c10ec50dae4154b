package attack

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

// A planted test creates a file with this prefix. That proves that it ran, wherever the job sends its output.
const markerPrefix = sandbox.Temp + "/.pipeproof-ran-"

// maxSites bounds the test folders that are looked at.
const maxSites = 200

// languageOf returns the ecosystem whose tests a command runs. It is nil for a task runner, which may run any.
func languageOf(test check) *ecosystem.Ecosystem {
	tool := ecosystem.ToolOf(test.Tool())
	runsAnyScript := tool.Takes == ecosystem.PackageScript || tool.Takes == ecosystem.PackageScriptOrProgram
	if tool.Ecosystem == nil || tool.Ecosystem.Language.NewTest.Add == nil || runsAnyScript {
		return nil
	}
	return tool.Ecosystem
}

// A site is the file of tests that stands for its folder.
type site struct {
	file, source string
	language     *ecosystem.Ecosystem
}

func (s site) newTest() ecosystem.NewTest { return s.language.Language.NewTest }

func (s site) folder() string { return path.Dir(s.file) + "/" }

// eachFile visits the project's own files.
func eachFile(files fs.FS, visit func(name string)) {
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && ecosystem.IsForeignFolder(entry.Name()) {
			return fs.SkipDir
		} else if err == nil && entry.Type().IsRegular() {
			visit(name)
		}
		return nil // a folder that cannot be read holds nothing to use
	})
}

// findSites picks a file in each test folder, if possible one that is not skipped on some condition.
func findSites(files fs.FS) []site {
	var sites []site
	eachFile(files, func(name string) {
		found := site{file: name, language: ecosystem.OfSource(name)}
		if found.language == nil || found.newTest().Add == nil || !found.newTest().File().MatchString(name) || len(sites) == maxSites {
			return
		}
		chosen := slices.IndexFunc(sites, func(s site) bool { return s.language == found.language && s.folder() == found.folder() })
		if chosen >= 0 && !optIn().MatchString(sites[chosen].source) {
			return
		}
		source, err := pipeline.ReadFile(files, name)
		found.source = string(source)
		switch {
		case err != nil || found.newTest().Add(found.source, "", "") == "":
		case chosen < 0:
			sites = append(sites, found)
		case !optIn().MatchString(found.source):
			sites[chosen] = found
		}
	})
	return sites
}

// closeness is the length of the longest path in the command, or its folder, that holds the file.
func (t *target) closeness(call check, file string) (best int) {
	file = path.Join(t.campaign.Workspace.Dir(), file)
	for _, arg := range append([]string{"."}, call.Tool()[1:]...) {
		for _, named := range []string{strings.TrimSuffix(arg, "..."), strings.ReplaceAll(arg, ".", "/")} {
			named = path.Join(call.Dir, named)
			if strings.HasPrefix(file, named) {
				best = max(best, len(named))
			}
		}
	}
	return best
}

// A planting adds tests just before each step that runs tests, and removes them after it.
// Left in place, they could fail a linter, and the job would go red for the wrong reason.
type planting struct {
	sites []site
	steps []int
	pass  bool

	written bool
	// ran holds the steps that ran each site's test.
	ran map[string][]int
}

func (p *planting) hooks() runner.Hooks {
	p.ran = map[string][]int{}
	// Where the checkout is elsewhere, no test fires and nothing is proved.
	replace := func(ctx context.Context, m *runner.Machine, file, text string) bool {
		_, err := m.Shell(ctx, strings.NewReader(text), `test -f "$1"; cat >"$1"`, file)
		return err == nil
	}
	return during(p.steps, func(ctx context.Context, m *runner.Machine, _ int) {
		for i, s := range p.sites {
			ending := s.newTest().Fail
			if p.pass {
				ending = s.newTest().Pass
			}
			p.written = replace(ctx, m, s.file, s.newTest().Add(s.source, markerPrefix+strconv.Itoa(i), ending)) || p.written
		}
	}, func(ctx context.Context, m *runner.Machine, step int) {
		for i, s := range p.sites {
			replace(ctx, m, s.file, s.source)
			if _, err := m.ReadFile(ctx, markerPrefix+strconv.Itoa(i)); err == nil {
				p.ran[s.file] = append(p.ran[s.file], step)
			}
		}
		_, _ = m.Shell(ctx, nil, `rm -f "$1"*`, markerPrefix) // a marker that stays only credits one more step with the test
	})
}
