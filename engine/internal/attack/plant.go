package attack

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

// A planted test creates a file with this prefix. That proves that it ran, wherever the job sends its output.
const markerPrefix = sandbox.Temp + "/.pipeproof-ran-"

// maxSites bounds the test folders that are looked at.
const maxSites = 200

// A language says how to add a test to a file of tests. Adding to a file that
// exists gets past lists of files, naming rules and build tags.
type language struct {
	runners []string
	file    *regexp.Regexp
	// add returns "" for a file that holds no tests. The test creates the marker and then runs ending.
	add func(source, marker, ending string) string
	// pass and fail are the endings.
	pass, fail string
	// foundByFolder is set where nothing but its place decides whether a file's tests run.
	foundByFolder bool
}

var languages = []*language{
	{
		strings.Fields("go gotestsum"), regexp.MustCompile(`_test\.go$`), addGoTest,
		`t.Log("passing")`, `t.Fatal("failing on purpose")`, true,
	},
	{
		strings.Fields("pytest py.test unittest nose2 tox nox python"), regexp.MustCompile(`(^|/)(test_?\w*|\w+_tests?)\.py$`), addPythonTest,
		`self.assertEqual(1, 1)`, `self.fail("failing on purpose")`, true,
	},
	{
		strings.Fields("node jest vitest mocha ava tap"),
		regexp.MustCompile(`((^|/)(tests?|__tests__|spec)/.*|[.-](test|spec)|(^|/)test)\.[cm]?[jt]sx?$`), addScriptTest,
		`args[0]?.pass?.()`, `throw new Error('failing on purpose')`, true,
	},
	{strings.Fields("cargo"), regexp.MustCompile(`\.rs$`), addRustTest, ``, `panic!("failing on purpose");`, false},
	{
		strings.Fields("mvn mvnw gradle gradlew"), regexp.MustCompile(`(Tests?|/Test\w+)\.java$`), addJavaTest,
		`return;`, `throw new AssertionError("failing on purpose");`, false,
	},
}

func languageOf(call check) *language {
	for _, l := range languages {
		if slices.Contains(l.runners, tool.Program(call.Tool()[0])) {
			return l
		}
	}
	return nil
}

var goPackage = lazy.Regexp(`(?m)^package \w+.*\n`)

func addGoTest(source, marker, ending string) string {
	at := goPackage().FindStringIndex(source)
	if at == nil || !strings.Contains(source, "func Test") {
		return ""
	}
	return source[:at[1]] + "\nimport (\n\tpipeproofos \"os\"\n\tpipeprooftesting \"testing\"\n)\n" + source[at[1]:] + fmt.Sprintf(`
func TestPipeproof(t *pipeprooftesting.T) {
	_, _ = pipeproofos.Create(%q)
	%s
}
`, marker, ending)
}

func addPythonTest(source, marker, ending string) string {
	if !strings.Contains(source, "def test") {
		return ""
	}
	before, after := source, ""
	if at := strings.LastIndex(source, "\nif __name__"); at >= 0 {
		before, after = source[:at], source[at:]
	}
	return before + fmt.Sprintf(`


class TestPipeproof(__import__("unittest").TestCase):
    def test_pipeproof(self):
        open(%q, "w").close()
        %s

`, marker, ending) + after
}

var scriptTest = lazy.Regexp(`(?m)^\s*((?:t\.|tap\.)?test|it)\(`)

func addScriptTest(source, marker, ending string) string {
	match := scriptTest().FindStringSubmatch(source)
	if match == nil {
		return ""
	}
	// The one way to node:fs that works in CommonJS, in modules and under Jest differs by version.
	return source + fmt.Sprintf(`
/* eslint-disable */
// prettier-ignore
// @ts-ignore
%s('pipeproof', async (...args) => { const fs = typeof require === 'function' ? require('fs') : await import('node:fs'); fs.writeFileSync(%q, ''); %s })
`, match[1], marker, ending)
}

func addRustTest(source, marker, ending string) string {
	if !strings.Contains(source, "#[test]") {
		return ""
	}
	return source + fmt.Sprintf(`
#[cfg(test)]
#[test]
fn pipeproof() {
    extern crate std as pipeproof_std;
    let _ = pipeproof_std::fs::File::create(%q);
    %s
}
`, marker, ending)
}

func addJavaTest(source, marker, ending string) string {
	end, annotation := strings.LastIndex(source, "}"), ""
	if strings.Contains(source, "@Test") {
		annotation = "@Test"
	} else if !strings.Contains(source, "void test") {
		return ""
	}
	if end < 0 {
		return ""
	}
	return source[:end] + fmt.Sprintf(`
    %s
    public void testPipeproof() throws Exception {
        new java.io.File(%q).createNewFile();
        %s
    }
`, annotation, marker, ending) + source[end:]
}

// A site is the file of tests that stands for its folder.
type site struct {
	file, source string
	language     *language
}

func (s site) folder() string { return path.Dir(s.file) + "/" }

var notOurs = []string{"node_modules", "vendor", "testdata", "fixtures", "__fixtures__", "third_party", ".git"}

// eachFile visits the project's own files.
func eachFile(files fs.FS, visit func(name string)) {
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(notOurs, entry.Name()) {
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
		for _, l := range languages {
			i := slices.IndexFunc(sites, func(s site) bool { return s.language == l && path.Dir(s.file) == path.Dir(name) })
			if !l.file.MatchString(name) || i >= 0 && !optIn().MatchString(sites[i].source) || len(sites) == maxSites {
				continue
			}
			source, err := pipeline.ReadFile(files, name)
			switch found := (site{name, string(source), l}); {
			case err != nil || l.add(found.source, "", "") == "":
			case i < 0:
				sites = append(sites, found)
			case !optIn().MatchString(found.source):
				sites[i] = found
			}
		}
	})
	return sites
}

// closeness is the length of the longest path in the command, or its folder, that holds the file.
func (t *target) closeness(call check, file string) (best int) {
	file = path.Join(t.campaign.Workspace.Dir(), file)
	for _, arg := range append([]string{"."}, call.Tool()[1:]...) {
		for _, named := range []string{strings.TrimSuffix(arg, "..."), strings.ReplaceAll(arg, ".", "/")} {
			if named = path.Join(call.Dir, named); strings.HasPrefix(file, named) {
				best = max(best, len(named))
			}
		}
	}
	return best
}

// A planting keeps added tests in place during the steps that run tests, and only
// then, so that a linter cannot turn the job red on their behalf.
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
			ending := s.language.fail
			if p.pass {
				ending = s.language.pass
			}
			p.written = replace(ctx, m, s.file, s.language.add(s.source, markerPrefix+strconv.Itoa(i), ending)) || p.written
		}
	}, func(ctx context.Context, m *runner.Machine, step int) {
		for i, s := range p.sites {
			replace(ctx, m, s.file, s.source)
			if _, err := m.ReadFile(ctx, markerPrefix+strconv.Itoa(i)); err == nil {
				p.ran[s.file] = append(p.ran[s.file], step)
			}
		}
		_, _ = m.Shell(ctx, nil, `rm -f "$1"*`, markerPrefix) // a marker that stays only blames one more step
	})
}
