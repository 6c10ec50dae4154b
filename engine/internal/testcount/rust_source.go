package testcount

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

var (
	rustTestAttribute = lazy.Regexp(`#\[(?:cfg_attr\(.*, *)?(?:\w+::)*(?:test|rstest|test_case|test_matrix|quickcheck|proptest|wasm_bindgen_test)\s*[\](,)]`)
	// rustCompilerInput matches the files that tests give to the compiler.
	rustCompilerInput = lazy.Regexp(`(?:^|/)tests/(?:[^/]+/)?(?:ui|compile[-_]fail|fail|pass|expand)[^/]*/`)
	rustSystem        = lazy.Regexp(`\b(?:unix|windows|target_\w+|miri|nightly|panic|rustversion)\b`)
)

func hintsAtRustTests(name, text string) bool {
	return rustTestAttribute().MatchString(text) && !rustCompilerInput().MatchString(name)
}

// Rust has no call that skips a test. Its guards return.
var rustGuards = guards{
	calls: []string{"call_expression"}, functions: []string{"function_item", "closure_expression", "async_block"},
	skip: func(*syntax.Node) Mark { return Mark{} },
}

func declareRust(_ string, root *syntax.Node) (found []declaration) {
	g := rustGuards.withHelpers(root)
	var search func(scope *syntax.Node, prefix string, outer Mark)
	search = func(scope *syntax.Node, prefix string, outer Mark) {
		for item, attributes := range rustItems(scope) {
			name, body := item.Child("name").String(), item.Child("body")
			mark := strongest(rustMark(attributes), outer)
			isTest := slices.ContainsFunc(attributes, func(a *syntax.Node) bool { return rustTestAttribute().MatchString(a.Text) })
			switch {
			case item.Is("inner_attribute_item"):
				outer = strongest(outer, rustMark([]*syntax.Node{item}))
			case item.Is("mod_item"):
				search(body, prefix+name+"::", mark)
			case item.Is("function_item") && isTest:
				d := newDeclaration(prefix+name, item, item)
				d.Mark = mark
				if slices.ContainsFunc(attributes, func(a *syntax.Node) bool { return strings.HasPrefix(a.Text, "#[should_panic") }) {
					d.failure = "if std::hint::black_box(true) {\n    return;\n}"
				}
				g.inspect(&d, body)
				found = append(found, d)
			}
		}
	}
	search(root, "", Mark{})
	return found
}

// rustItems yields each item of a file or a module with the attributes before it.
func rustItems(scope *syntax.Node) iter.Seq2[*syntax.Node, []*syntax.Node] {
	return func(yield func(*syntax.Node, []*syntax.Node) bool) {
		var attributes []*syntax.Node
		for _, item := range scope.Parts() {
			if item.Is("attribute_item") {
				attributes = append(attributes, item)
				continue
			}
			if !yield(item, attributes) {
				return
			}
			attributes = nil
		}
	}
}

func rustMark(attributes []*syntax.Node) (mark Mark) {
	for _, attribute := range attributes {
		text := strings.Join(strings.Fields(attribute.Part(0).String()), "")
		isConditional := strings.HasPrefix(text, "cfg(") || strings.HasPrefix(text, "rustversion::")
		mayIgnore := strings.HasPrefix(text, "cfg_attr(") && (mentions(text, "ignore") || rustTestAttribute().MatchString(attribute.Text))
		switch {
		case text == "cfg(test)":
		case text == "ignore", strings.HasPrefix(text, "ignore="), ecosystem.Words("cfg(any()) cfg(false) cfg(FALSE)").Has(text):
			mark = strongest(mark, markAt(Disabled, attribute))
		case !isConditional && !mayIgnore:
			isOnlyForWasm := strings.HasSuffix(text, "wasm_bindgen_test") && len(attributes) == 1
			if isOnlyForWasm {
				mark = strongest(mark, markAt(OtherSystem, attribute))
			}
		case rustSystem().MatchString(text):
			mark = strongest(mark, markAt(OtherSystem, attribute))
		default:
			mark = strongest(mark, markAt(OnRequest, attribute))
		}
	}
	return mark
}

// linkRust gives tests the conditions of the `mod` lines that lead to their files, and the features that Cargo.toml asks of their target.
func linkRust(p *project, tests []Test) []Test {
	crates := rustCrates{project: p, parsed: map[string]*syntax.Node{}}
	for start := 0; start < len(tests); {
		file, end := tests[start].File, start
		for end < len(tests) && tests[end].File == file {
			end++
		}
		for where, mark := range crates.marksAbove(file) {
			for i := start; i < end; i++ {
				tests[i].markFrom(where, mark)
			}
		}
		start = end
	}
	return tests
}

type rustCrates struct {
	*project
	parsed map[string]*syntax.Node
}

// maxModuleDepth also ends a circle of modules.
const maxModuleDepth = 16

// marksAbove yields the marks that other files put on a file, each with the file that it stands in.
func (c rustCrates) marksAbove(file string) iter.Seq2[string, Mark] {
	return func(yield func(string, Mark) bool) {
		for range maxModuleDepth {
			parent, mark := c.parentOf(file)
			if parent == "" {
				break
			}
			if !yield(parent, mark) {
				return
			}
			file = parent
		}
		yield(c.requiredFeatures(file))
	}
}

// parentOf finds the file that declares a file's module.
func (c rustCrates) parentOf(file string) (string, Mark) {
	dir, module := path.Dir(file), stem(file)
	if module == "mod" {
		dir, module = path.Dir(dir), path.Base(dir)
	}
	for _, parent := range []string{path.Join(dir, "mod.rs"), dir + ".rs", path.Join(dir, "lib.rs"), path.Join(dir, "main.rs")} {
		root, known := c.parsed[parent]
		if !known {
			root, _ = ecosystem.Parse(parent, c.read(parent)) // what cannot be parsed declares nothing
			c.parsed[parent] = root
		}
		var whole Mark
		for item, attributes := range rustItems(root) {
			switch {
			case item.Is("inner_attribute_item"):
				whole = strongest(whole, rustMark([]*syntax.Node{item}))
			case item.Is("mod_item") && item.Child("name").String() == module:
				return parent, strongest(rustMark(attributes), whole)
			case item.Has("macro_invocation") && strings.Contains(item.Text, "mod "+module+";"):
				return parent, markAt(OnRequest, item)
			}
		}
	}
	return "", Mark{}
}

func (c rustCrates) requiredFeatures(root string) (string, Mark) {
	dir, target := path.Dir(path.Dir(root)), stem(root)
	if target == "main" {
		dir, target = path.Dir(dir), path.Base(path.Dir(root))
	}
	var manifest struct {
		Test []struct {
			Name, Path string
			Features   []string `toml:"required-features"`
		}
	}
	file := path.Join(dir, "Cargo.toml")
	_ = toml.Unmarshal([]byte(c.read(file)), &manifest) // what cannot be read asks for nothing
	for _, test := range manifest.Test {
		isThisTarget := test.Name == target || path.Join(dir, test.Path) == root
		if isThisTarget && len(test.Features) > 0 {
			return file, Mark{Kind: OnRequest, Text: "required-features " + strings.Join(test.Features, ", ")}
		}
	}
	return file, Mark{}
}
