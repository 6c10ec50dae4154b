package attack

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/sandbox"
)

// A planted test creates this file before it fails. That proves that it ran,
// wherever the job sends its output.
const marker = sandbox.Temp + "/.pipeproof-test-ran"

// maxSites bounds the test folders tried for one command.
const maxSites = 3

// A language says how to add a failing test to a file of tests. Adding to a file
// that exists gets past lists of files, naming rules and build tags.
type language struct {
	runners []string
	file    *regexp.Regexp
	// add returns "" for a file that holds no tests.
	add func(source string) string
}

var languages = []*language{
	{strings.Fields("go gotestsum"), regexp.MustCompile(`_test\.go$`), addGoTest},
	{strings.Fields("pytest py.test unittest nose2 tox nox python"), regexp.MustCompile(`(^|/)(test_?\w*|\w+_tests?)\.py$`), addPythonTest},
	{
		strings.Fields("node jest vitest mocha ava tap"),
		regexp.MustCompile(`((^|/)(tests?|__tests__|spec)/.*|[.-](test|spec)|(^|/)test)\.[cm]?[jt]sx?$`), addScriptTest,
	},
	{strings.Fields("cargo"), regexp.MustCompile(`\.rs$`), addRustTest},
	{strings.Fields("mvn mvnw gradle gradlew"), regexp.MustCompile(`(Tests?|/Test\w+)\.java$`), addJavaTest},
}

func languageOf(call *watch.Call) *language {
	for _, l := range languages {
		if slices.Contains(l.runners, tool.Program(call.Tool()[0])) {
			return l
		}
	}
	return nil
}

var goPackage = regexp.MustCompile(`(?m)^package \w+.*\n`)

func addGoTest(source string) string {
	at := goPackage.FindStringIndex(source)
	if at == nil || !strings.Contains(source, "func Test") {
		return ""
	}
	return source[:at[1]] + "\nimport (\n\tpipeproofos \"os\"\n\tpipeprooftesting \"testing\"\n)\n" + source[at[1]:] + fmt.Sprintf(`
func TestPipeproofFailsOnPurpose(t *pipeprooftesting.T) {
	_, _ = pipeproofos.Create(%q)
	t.Fatal("failing on purpose")
}
`, marker)
}

func addPythonTest(source string) string {
	if !strings.Contains(source, "def test") {
		return ""
	}
	before, after := source, ""
	if at := strings.LastIndex(source, "\nif __name__"); at >= 0 {
		before, after = source[:at], source[at:]
	}
	return before + fmt.Sprintf(`


class TestPipeproof(__import__("unittest").TestCase):
    def test_fails_on_purpose(self):
        open(%q, "w").close()
        self.fail("failing on purpose")

`, marker) + after
}

var scriptTest = regexp.MustCompile(`(?m)^\s*((?:t\.|tap\.)?test|it)\(`)

func addScriptTest(source string) string {
	match := scriptTest.FindStringSubmatch(source)
	if match == nil {
		return ""
	}
	// The one way to node:fs that works in CommonJS, in modules and under Jest differs by version.
	return source + fmt.Sprintf(`
/* eslint-disable */
// @ts-ignore
;%s('pipeproof fails on purpose', async () => { const fs = typeof require === 'function' ? require('fs') : await import('node:fs'); fs.writeFileSync(%q, ''); throw new Error('failing on purpose') })
`, match[1], marker)
}

func addRustTest(source string) string {
	if !strings.Contains(source, "#[test]") {
		return ""
	}
	return source + fmt.Sprintf(`
#[cfg(test)]
#[test]
fn pipeproof_fails_on_purpose() {
    extern crate std as pipeproof_std;
    let _ = pipeproof_std::fs::File::create(%q);
    panic!("failing on purpose");
}
`, marker)
}

func addJavaTest(source string) string {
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
    public void testPipeproofFailsOnPurpose() throws Exception {
        new java.io.File(%q).createNewFile();
        throw new AssertionError("failing on purpose");
    }
`, annotation, marker) + source[end:]
}

// A site is a file of tests, with a failing one added.
type site struct{ file, original, planted string }

var notTests = []string{"node_modules", "vendor", "testdata", "fixtures", "third_party", ".git"}

// sitesFor picks one file in each of a few test folders, first those that the command names or runs in.
func (t *target) sitesFor(call *watch.Call) []site {
	candidates := languages
	if l := languageOf(call); l != nil {
		candidates = []*language{l}
	}
	var files []string
	_ = fs.WalkDir(t.workspace.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(notTests, entry.Name()) {
			return fs.SkipDir
		} else if err == nil && entry.Type().IsRegular() {
			files = append(files, name)
		}
		return nil
	})
	slices.SortStableFunc(files, func(a, b string) int { return t.closeness(call, b) - t.closeness(call, a) })
	var sites []site
	for _, name := range files {
		i := slices.IndexFunc(candidates, func(l *language) bool { return l.file.MatchString(name) })
		if i < 0 || slices.ContainsFunc(sites, func(s site) bool { return path.Dir(s.file) == path.Dir(name) }) {
			continue
		}
		if source, err := pipeline.ReadFile(t.workspace.Files, name); err == nil {
			if planted := candidates[i].add(string(source)); planted != "" {
				sites = append(sites, site{name, string(source), planted})
			}
		}
		if len(sites) == maxSites {
			break
		}
	}
	return sites
}

// closeness is the length of the longest path in the command, or its folder, that holds the file.
func (t *target) closeness(call *watch.Call, file string) (best int) {
	file = path.Join(t.workspace.Dir(), file)
	for _, arg := range append([]string{"."}, call.Tool()[1:]...) {
		for _, named := range []string{strings.TrimSuffix(arg, "..."), strings.ReplaceAll(arg, ".", "/")} {
			if named = path.Join(call.Dir, named); strings.HasPrefix(file, named) {
				best = max(best, len(named))
			}
		}
	}
	return best
}

// A planting keeps a failing test in place during the steps that run tests, and
// only then, so that a linter cannot turn the job red on their behalf.
type planting struct {
	site    site
	steps   []int
	firedIn []int
}

func (p *planting) hooks() runner.Hooks {
	replace := func(ctx context.Context, m *runner.Machine, text string) {
		// Where the checkout is elsewhere, the test does not fire and proves nothing.
		_, _ = m.Shell(ctx, strings.NewReader(text), `test -f "$1"; cat >"$1"`, p.site.file)
	}
	return runner.Hooks{
		Before: func(ctx context.Context, m *runner.Machine, step int) error {
			if slices.Contains(p.steps, step) {
				replace(ctx, m, p.site.planted)
			}
			return ctx.Err()
		},
		After: func(ctx context.Context, m *runner.Machine, step int, _ *runner.StepResult) error {
			if slices.Contains(p.steps, step) {
				replace(ctx, m, p.site.original)
				if _, err := m.Shell(ctx, nil, `rm "$1"`, marker); err == nil {
					p.firedIn = append(p.firedIn, step)
				}
			}
			return ctx.Err()
		},
	}
}
