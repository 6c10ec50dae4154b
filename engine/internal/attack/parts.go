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
	language *ecosystem.Ecosystem
	// sources are the files of its own code, and tests those that may hold its tests.
	sources, tests []string
}

// findParts leaves out examples, tools and their like, whose tests a project seldom means to run.
func findParts(files fs.FS) (parts []*part) {
	roots := map[string]bool{".": true}
	var names []string
	eachFile(files, func(name string) {
		if ecosystem.IsManifest(name) {
			roots[path.Dir(name)] = true
		}
		if ecosystem.IsSource(name) && !ecosystem.DecidesChecks(name) && !sideFolders().MatchString(path.Dir(name)) {
			names = append(names, name)
		}
	})
	for _, name := range names {
		dir, language := path.Dir(name), ecosystem.OfSource(name)
		for !roots[dir] {
			dir = path.Dir(dir)
		}
		i := slices.IndexFunc(parts, func(p *part) bool { return p.dir == dir && p.language == language })
		if i < 0 {
			i, parts = len(parts), append(parts, &part{dir: dir, language: language})
		}
		isTest := ecosystem.IsTest(name)
		if isTest || language.Language.InlineTests != "" {
			parts[i].tests = append(parts[i].tests, name)
		}
		if !isTest {
			parts[i].sources = append(parts[i].sources, name)
		}
	}
	return slices.DeleteFunc(parts, func(p *part) bool { return len(p.sources) == 0 || len(p.tests) == 0 })
}

var calledName = lazy.Regexp(`(\w+)\(`)

// calledByTests lists the names that the part's tests call. It goes by their text, and only chooses where to put a defect.
func (p *part) calledByTests(files fs.FS) map[string]bool {
	called := map[string]bool{}
	for _, name := range p.tests[:min(len(p.tests), maxTestFiles)] {
		data, _ := pipeline.ReadFile(files, name) // what cannot be read calls nothing
		text := string(data)
		if !ecosystem.IsTest(name) {
			_, text, _ = strings.Cut(text, p.language.Language.InlineTests)
		}
		for _, match := range calledName().FindAllStringSubmatch(text, -1) {
			called[match[1]] = true
		}
	}
	return called
}

// A defect is a change that breaks some functions.
type defect struct {
	// files holds the new text of each file, and functions the names that are broken in it.
	files     map[string]string
	functions map[string][]string
}

// defect breaks every function that the part's tests call. So a pipeline that runs any of those tests cannot
// miss it, and a function that merely has no test plays no role.
func (p *part) defect(files fs.FS) defect {
	called := p.calledByTests(files)
	d := defect{map[string]string{}, map[string][]string{}}
	for _, name := range p.sources[:min(len(p.sources), maxSourceFiles)] {
		data, _ := pipeline.ReadFile(files, name) // what cannot be read is left alone
		if text, functions := ecosystem.BreakFunctions(name, string(data), func(function string) bool { return called[function] }); len(functions) > 0 {
			d.files[name], d.functions[name] = text, functions
		}
	}
	return d
}

func (d defect) fileNames() []string { return slices.Sorted(maps.Keys(d.files)) }

// String names a few of the functions, and their files.
func (d defect) String() string {
	var functions []string
	for _, name := range d.fileNames() {
		functions = append(functions, d.functions[name]...)
	}
	return quoteFew(functions) + " in " + quoteFew(d.fileNames())
}
