package template

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// A Definition is a name that a file declares or imports.
type Definition struct {
	Name string
	Line int
	// IsMember is set for a method or a field, which is used after a dot. IsLocal is set inside a function.
	IsMember, IsLocal, IsImport bool
}

var (
	declarations = slices.Concat(functions, []string{
		"class_definition", "class_declaration", "interface_declaration", "enum_declaration", "record_declaration", "type_alias_declaration",
		"type_spec", "const_spec", "var_spec", "variable_declarator", "field_declaration", "property_signature", "method_signature", "public_field_definition",
		"struct_item", "enum_item", "trait_item", "type_item", "const_item", "static_item",
	})
	typeBodies = []string{"class_definition", "class_body", "interface_body", "object_type", "field_declaration_list", "impl_item", "trait_item"}
	bindings   = []string{"assignment", "short_var_declaration", "let_declaration", "for_statement", "for_in_clause", "for_in_statement"}
	parameters = []string{"parameters", "lambda_parameters", "parameter_list", "formal_parameters"}
)

func isIdentifier(n *syntax.Node) bool {
	return strings.HasSuffix(n.Kind, "identifier") && len(n.Children) == 0
}

func followsDot(n *syntax.Node) bool {
	isMethodCall := n.Field == "name" && n.Parent.Is("method_invocation") && n.Parent.Child("object") != nil
	return isMethodCall || n.Parent.Is(members...) && n.Start > n.Parent.Start
}

// Definitions lists them in the order of the text.
func Definitions(name, text string) (found []Definition) {
	for n := range parse(name, text).root.All() {
		if !isIdentifier(n) || followsDot(n) {
			continue
		}
		holder := n
		if n.Parent.Is("expression_list", "pattern_list", "tuple_pattern") {
			holder = n.Parent
		}
		isDeclared := n.Field == "name" && n.Parent.Is(declarations...)
		isBound := (holder.Field == "left" || holder.Field == "pattern") && holder.Parent.Is(bindings...)
		// These bind a name with "as", or with ":=".
		isBound = isBound || n.Parent.Is("as_pattern_target") || n.Field == "name" && n.Parent.Is("named_expression")
		isParameter := n.Within(parameters...) != nil && n.Field != "value" && n.Within("type") == nil && !n.Is("type_identifier")
		isImport := n.Within(imports...) != nil
		if !isDeclared && !isBound && !isParameter && !isImport {
			continue
		}
		isLocal := isParameter || holder.Parent.Within(functions...) != nil
		isInType := n.Parent.Within(typeBodies...) != nil || n.Parent.Is("method_declaration")
		found = append(found, Definition{Name: n.Text, Line: n.Line, IsMember: isInType && !isLocal, IsLocal: isLocal, IsImport: isImport})
	}
	return found
}

// Lost lists the definitions of a file whose names its later text does not define.
func Lost(name, before, after string) []Definition {
	kept := map[string]bool{}
	for _, d := range Definitions(name, after) {
		kept[d.Name] = true
	}
	return slices.DeleteFunc(Definitions(name, before), func(d Definition) bool { return kept[d.Name] })
}

// A Use is a place where a file has a name, outside of strings and comments.
type Use struct {
	Start, Line int
	AfterDot    bool
	// Of is what stands before the dot, and Import the import statement that holds it, if any.
	Of, Import string
}

// Uses lists the places of one name.
func Uses(name, text, word string) (uses []Use) {
	for n := range parse(name, text).root.All() {
		isKeyword := n.Field == "name" && n.Parent.Is("keyword_argument")
		isKey := n.Field == "key" && n.Parent.Is("pair")
		if n.Text != word || !isIdentifier(n) || isKeyword || isKey {
			continue
		}
		use := Use{Start: n.Start, Line: n.Line, AfterDot: followsDot(n), Import: n.Within(imports...).String()}
		if use.AfterDot {
			use.Of = n.Parent.Part(0).String()
		}
		uses = append(uses, use)
	}
	return uses
}

// A Rename is a definition that has another name, and is otherwise declared as it was.
type Rename struct {
	Definition
	To string
}

// Renames compares two texts of a file. It leaves out a name that may have become either of two.
func Renames(name, before, after string) (renames []Rename) {
	oldLines, newLines := strings.Split(before, "\n"), strings.Split(after, "\n")
	gained := Lost(name, after, before)
	for _, old := range Lost(name, before, after) {
		if old.IsLocal || old.IsImport {
			continue
		}
		fitting := slices.DeleteFunc(slices.Clone(gained), func(d Definition) bool {
			return replaceWord(oldLines[old.Line-1], old.Name, d.Name) != newLines[d.Line-1]
		})
		if len(fitting) == 1 {
			renames = append(renames, Rename{old, fitting[0].Name})
		}
	}
	return renames
}

// SameCode reports whether two texts of a file differ only in layout, comments, quotes and needless brackets.
func SameCode(name, before, after string) bool {
	outline := func(text string) (parts []string) {
		var walk func(n *syntax.Node)
		walk = func(n *syntax.Node) {
			switch {
			case n.IsComment() && !strings.HasPrefix(n.Text, "//go:"), n.Is(",", ";", "\n", "(", ")", "line_continuation"):
			case n.Is("string", "string_literal", "interpreted_string_literal", "template_string", "raw_string_literal"):
				parts = append(parts, strings.ReplaceAll(n.Text, "'", `"`))
			case len(n.Children) == 0:
				parts = append(parts, n.Text)
			case n.Is("parenthesized_expression"):
				for _, child := range n.Children {
					walk(child)
				}
			default:
				parts = append(parts, "<"+n.Kind)
				for _, child := range n.Children {
					walk(child)
				}
				parts = append(parts, ">")
			}
		}
		if root := parse(name, text).root; root != nil {
			walk(root)
		}
		return parts
	}
	old := outline(before)
	return old != nil && slices.Equal(old, outline(after))
}
