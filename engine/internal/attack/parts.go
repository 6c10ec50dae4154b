package attack

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// These bound what is read and parsed of one part.
const (
	maxTestFiles   = 500
	maxSourceFiles = 300
)

// A part is the code in one language below one manifest, such as a package of a monorepo.
type part struct {
	dir      string
	language string
	// sources are the files of its own code, and tests those that may hold its tests.
	sources, tests []string
}

// findParts leaves out examples, tools and their like, whose tests a project seldom means to run.
func findParts(files fs.FS) (parts []*part) {
	roots := map[string]bool{".": true}
	var names []string
	eachFile(files, func(name string) {
		// Each folder of a CMake project has a manifest, also that of its tests.
		if ecosystem.IsManifest(name) && !ecosystem.IsTest(name) && path.Base(name) != "CMakeLists.txt" {
			roots[path.Dir(name)] = true
		}
		isShell := ecosystem.LanguageOf(name) == "shell"
		setsUpChecks := ecosystem.DecidesChecks(name) && !isShell
		if ecosystem.LanguageOf(name) != "" && !setsUpChecks && !sideFolders().MatchString(path.Dir(name)) {
			names = append(names, name)
		}
	})
	for _, name := range names {
		dir, language := path.Dir(name), ecosystem.LanguageOf(name)
		for !roots[dir] {
			dir = path.Dir(dir)
		}
		i := slices.IndexFunc(parts, func(p *part) bool { return p.dir == dir && p.language == language })
		if i < 0 {
			i, parts = len(parts), append(parts, &part{dir: dir, language: language})
		}
		isTest := ecosystem.IsTest(name) || path.Ext(name) == ".bats"
		if isTest || inlineTests(name) != "" {
			parts[i].tests = append(parts[i].tests, name)
		}
		if !isTest {
			parts[i].sources = append(parts[i].sources, name)
		}
	}
	return slices.DeleteFunc(parts, func(p *part) bool { return len(p.sources) == 0 })
}

// sideFolders hold code and tests that a project seldom means to check with each change.
var sideFolders = lazy.Regexp(`(?i)(^|/)(_?examples?|samples?|demos?|docs?|bench\w*|perf\w*|e2e|manual|scripts|tools|templates?|fuzz\w*|typing|type_check|stubs|\.\w+)(/|$)`)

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

// moduleOf returns the nearest folder above a file that has a manifest.
func (c *campaign) moduleOf(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		entries, _ := fs.ReadDir(c.Workspace.Files, dir) // what cannot be listed has no manifest
		if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return ecosystem.IsManifest(entry.Name()) }) {
			return dir
		}
	}
	return "."
}

func inlineTests(name string) string {
	if e := ecosystem.OfSource(name); e != nil {
		return e.Language.InlineTests
	}
	return ""
}

// withTestsOf returns a file with another version's tests. Where tests stand in the file that they test, the rest is kept.
func withTestsOf(name, text, other string) string {
	if inlineTests(name) == "" || !isOwnCode(name) {
		return other
	}
	return withoutTests(name, text) + other[len(withoutTests(name, other)):]
}

var opensTestModule = lazy.Regexp(`(?m)^(#\[.*\]\s*)*(pub(\(\w+\))? )?mod tests? \{`)

// withoutTests cuts a file before its module of tests, or else before its first test.
func withoutTests(name, text string) string {
	marker := inlineTests(name)
	if marker == "" {
		return text
	}
	if at := opensTestModule().FindStringIndex(text); at != nil {
		return text[:at[0]]
	}
	code, _, _ := strings.Cut(text, marker)
	return code
}

var (
	calledName = lazy.Regexp(`(\w+)\(`)
	shellWord  = lazy.Regexp(`([\w.:-]+)`)
)

// calledByTests lists the names that the part's tests call. It goes by their text, and only chooses where to put a defect.
func (p *part) calledByTests(files fs.FS) map[string]bool {
	called := map[string]bool{}
	for _, name := range p.tests[:min(len(p.tests), maxTestFiles)] {
		data, _ := pipeline.ReadFile(files, name) // what cannot be read calls nothing
		text := string(data)
		if !ecosystem.IsTest(name) {
			text = text[len(withoutTests(name, text)):]
		}
		call := calledName
		if p.language == "shell" {
			call = shellWord
		}
		for _, match := range call().FindAllStringSubmatch(text, -1) {
			called[match[1]] = true
		}
	}
	return called
}

// A defect is a change that breaks some files.
type defect struct {
	// files holds the new text of each file, and functions the names of those in it that abort.
	files     map[string]string
	functions map[string][]string
	// what says in words what is wrong, such as "an abort".
	what string
}

func newDefect(what string) defect {
	return defect{files: map[string]string{}, functions: map[string][]string{}, what: what}
}

func (p *part) edit(files fs.FS, what string, edit func(name, text string) (string, []string)) defect {
	d := newDefect(what)
	for _, name := range p.sources[:min(len(p.sources), maxSourceFiles)] {
		data, _ := pipeline.ReadFile(files, name) // what cannot be read is left alone
		if text, functions := edit(name, string(data)); text != string(data) {
			d.files[name], d.functions[name] = text, functions
		}
	}
	return d
}

// abort breaks many functions at once. So a pipeline that runs any test of them cannot miss
// it, and a function that merely has no test plays no role.
func (p *part) abort(files fs.FS, wanted func(function string) bool) defect {
	return p.edit(files, "an abort", func(name, text string) (string, []string) { return ecosystem.BreakFunctions(name, text, wanted) })
}

func (p *part) wrongConstants(files fs.FS) defect {
	return p.edit(files, "wrong constants", func(name, text string) (string, []string) { return ecosystem.ChangeConstants(name, text), nil })
}

func (d defect) fileNames() []string { return slices.Sorted(maps.Keys(d.files)) }

// split makes one defect of the files with each key.
func (d defect) split(keyOf func(name string) string) (groups []defect) {
	places := map[string]int{}
	for _, name := range d.fileNames() {
		i, known := places[keyOf(name)]
		if !known {
			i, groups = len(groups), append(groups, newDefect(d.what))
			places[keyOf(name)] = i
		}
		groups[i].files[name], groups[i].functions[name] = d.files[name], d.functions[name]
	}
	return groups
}

// String names a few of the functions, and their files.
func (d defect) String() string {
	var functions []string
	for _, name := range d.fileNames() {
		functions = append(functions, d.functions[name]...)
	}
	if len(functions) == 0 {
		return d.what + " in " + quoteFew(d.fileNames())
	}
	// Methods of different types often share a name.
	return d.what + " in " + quoteFew(slices.Compact(functions)) + " of " + quoteFew(d.fileNames())
}
