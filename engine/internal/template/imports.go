package template

import (
	"cmp"
	"go/format"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

var (
	unusedImport = lazy.Regexp(`imported (?:as \w+ )?and not used|UnusedImports|Unused import - `)
	unusedName   = lazy.Regexp(`^[^\n]*'([\w$]+)' is (?:defined but never used|assigned a value but never used|declared but (?:its value is never read|never used))`)
	unimported   = lazy.Regexp(`undefined: (\w+)(?:$|[^.\w])|(?i:undefined (?:name|variable)|name) ['"\x60](\w+)['"\x60]|(\w+)'? is not defined|symbol: +(?:class|variable) (\w+)`)
)

// Imports returns a file without the imports that complaints call unused, and with those that they miss.
// used lists what the project's other files import, which goes before the language's own library.
func Imports(name, text string, complaints []Complaint, used []string) string {
	f := parse(name, text)
	if f.language == nil {
		return text
	}
	var edits []Edit
	var added []string
	for _, c := range complaints {
		if start, end, found := lineSpan(text, c.Line); found && unusedImport().MatchString(strings.Split(c.Message, "\n")[0]) {
			edits = append(edits, Edit{Start: start, End: end})
		} else if match := unusedName().FindStringSubmatch(c.Message); match != nil {
			edits = append(edits, f.withoutBinding(match[1], c.Line, true)...)
		} else if match := unimported().FindStringSubmatch(c.Message); match != nil {
			candidates := slices.Concat(used, f.language.Language.StandardModules.List())
			i := slices.IndexFunc(candidates, func(module string) bool { return module[strings.LastIndexAny(module, "./")+1:] == cmp.Or(match[1:]...) })
			if i >= 0 && !slices.Contains(added, candidates[i]) {
				added = append(added, candidates[i])
			}
		}
	}
	if len(edits)+len(added) == 0 {
		return text
	}
	fixed := ApplyAll(text, edits)
	for _, module := range added {
		fixed = parse(name, fixed).withImport(module)
	}
	if f.language != ecosystem.Go {
		return fixed
	}
	// Formatting sorts the imports, but must not touch a file that was not formatted.
	fixed = strings.Replace(fixed, "import (\n)\n", "", 1)
	if before, err := format.Source([]byte(text)); err == nil && string(before) == text {
		if after, err := format.Source([]byte(fixed)); err == nil {
			return string(after)
		}
	}
	return fixed
}

// Imported lists the modules that a Go or Java file imports.
func Imported(name, text string) (modules []string) {
	for n := range parse(name, text).root.All("import_spec", "import_declaration") {
		if module := n.Part(-1); module.Is("interpreted_string_literal", "scoped_identifier") && n.Child("name") == nil {
			modules = append(modules, strings.Trim(module.Text, `"`))
		}
	}
	return modules
}

func (f *file) withImport(module string) string {
	statement := "import " + module
	switch f.language {
	case ecosystem.Go:
		for list := range f.root.All("import_spec_list") {
			return f.text[:list.Start+1] + "\n\t" + strconv.Quote(module) + f.text[list.Start+1:]
		}
		for spec := range f.root.All("import_spec") {
			return f.text[:spec.Start] + "(\n\t" + spec.Text + "\n\t" + strconv.Quote(module) + "\n)" + f.text[spec.End():]
		}
		statement = "import " + strconv.Quote(module)
	case ecosystem.Python:
		if from, name, ok := strings.Cut(module, "."); ok {
			statement = "from " + from + " import " + name
		}
	case ecosystem.Node:
		statement = "const " + module + " = require('node:" + module + "');"
		if f.root.Has("import_statement", "export_statement") || path.Ext(f.name) == ".mjs" {
			statement = "import " + module + " from 'node:" + module + "';"
		}
	default:
		statement += ";"
	}
	// It goes in order among the imports, or else after the package's name or the file's heading.
	at, gap := 0, "\n"
	for _, n := range f.root.Parts() {
		isImport := n.Is("import_statement", "import_from_statement", "import_declaration")
		if isImport && n.Text > statement && n.Text[0] == statement[0] {
			return f.text[:n.Start] + statement + "\n" + f.text[n.Start:]
		}
		if !isImport && !n.Is("package_clause", "package_declaration", "future_import_statement", "hash_bang_line") && (!n.Is("expression_statement") || !n.Part(0).Is("string")) {
			if at == 0 {
				at = lineStart(f.text, n.Start)
				gap = map[bool]string{true: "\n\n", false: "\n"}[n.Is("function_definition", "class_definition", "decorated_definition")]
				return f.text[:at] + statement + "\n" + gap + f.text[at:]
			}
			break
		}
		at, gap = lineEnd(f.text, n.End()), "\n"
		if isImport {
			gap = ""
		}
	}
	return f.text[:at] + gap + statement + "\n" + f.text[at:]
}

// withoutBinding removes a JavaScript name that a line imports, or else one that it declares with no effect.
func (f *file) withoutBinding(name string, line int, imported bool) []Edit {
	for n := range f.root.All("identifier", "shorthand_property_identifier_pattern") {
		statement := n.Within("import_statement", "lexical_declaration", "variable_declaration")
		if n.Text != name || n.Line != line || statement == nil || n.Within(functions...) != statement.Within(functions...) {
			continue
		}
		value := statement.Part(0).Child("value")
		if isImport := statement.Is("import_statement") || value.Child("function").String() == "require"; isImport != imported || !isImport && hasEffects(statement) {
			continue
		}
		// The largest part that holds nothing but this name goes, with its comma.
		part := n
		for part != statement && (part.Parent.Is("import_specifier", "variable_declarator", "pair_pattern", "import_statement") || len(part.Parent.Parts()) == 1) {
			part = part.Parent
		}
		edit := Edit{File: f.name, Line: line, Start: lineStart(f.text, part.Start), End: lineEnd(f.text, part.End())}
		if siblings := part.Parent.Parts(); part != statement {
			if i := slices.Index(siblings, part); i+1 < len(siblings) {
				edit.Start, edit.End = part.Start, siblings[i+1].Start
			} else {
				edit.Start, edit.End = siblings[i-1].End(), part.End()
			}
		}
		return []Edit{edit}
	}
	return nil
}
