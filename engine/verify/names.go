package verify

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// maxMeanings caps the things that one name is followed to.
const maxMeanings = 64

// scope knows what the names of a file stand for. It ignores the order of
// statements, so a name has every meaning that it is ever given.
type scope struct {
	language *ecosystem.Ecosystem
	// aliases maps a name to full names, with dots between their parts.
	aliases map[string][]string
	// opened are the modules of which every name was imported.
	opened []string
	// bound holds the nodes that declare a name, by the function that they are in.
	bound     map[binding][]*syntax.Node
	importing map[*syntax.Node]bool
	imported  map[string]bool
}

type binding struct {
	function *syntax.Node
	name     string
}

func newScope(language *ecosystem.Ecosystem) *scope {
	return &scope{
		language: language, aliases: map[string][]string{}, bound: map[binding][]*syntax.Node{},
		importing: map[*syntax.Node]bool{}, imported: map[string]bool{},
	}
}

var memberKinds = []string{
	"attribute", "member_expression", "selector_expression", "qualified_type", "field_access", "method_invocation",
	"scoped_identifier", "scoped_type_identifier", "method_reference",
}

func (s *scan) bindNames(root *syntax.Node) {
	for n := range root.All() {
		if s.imports(s, n) {
			s.importing[n] = true
		} else if declares(n) {
			holder := n.Parent
			if n.Field != "name" || !holder.Is(functionKinds...) {
				holder = n
			}
			// A method or a class's attribute is reached through its object, and hides nothing.
			if above := holder.Within(append([]string{"class_definition", "class_body"}, functionKinds...)...); !above.Is("class_definition", "class_body") || s.language == ecosystem.JVM {
				key := binding{holder.Within(functionKinds...), n.Text}
				s.bound[key] = append(s.bound[key], n)
			}
		}
	}
	for n := range root.All("assignment", "named_expression", "variable_declarator", "assignment_expression") {
		s.assign(n.Child("left", "name"), s.resolve(n.Child("right", "value")))
	}
}

func declares(n *syntax.Node) bool {
	if !n.Is("identifier", "shorthand_property_identifier_pattern") {
		return false
	}
	if n.Parent.Is("expression_list", "pattern_list", "tuple_pattern", "array_pattern", "object_pattern") {
		isShortDeclaration := n.Parent.Field == "left" && !n.Parent.Parent.Is("assignment_statement")
		return !n.Parent.Is("expression_list") || isShortDeclaration
	}
	switch n.Field {
	case "name":
		return !n.Parent.Is(memberKinds...) && !n.Parent.Is("keyword_argument", "annotation", "marker_annotation")
	case "left":
		return n.Parent.Is("assignment", "for_statement", "for_in_statement", "for_in_clause", "assignment_pattern")
	default:
		return n.Field == "pattern" || n.Field == "parameter" ||
			n.Parent.Is("parameters", "formal_parameters", "lambda_parameters", "typed_parameter", "as_pattern_target", "closure_parameters")
	}
}

// assign follows a value into a name, or into the names of a destructuring pattern.
func (s *scan) assign(target *syntax.Node, meanings []string) {
	switch {
	case target.Is("identifier"):
		for _, meaning := range meanings {
			s.alias(target.Text, meaning)
		}
	case target.Is("object_pattern"):
		for _, part := range target.Parts() {
			key := cmp.Or(part.Child("key", "left"), part)
			for _, meaning := range meanings {
				s.alias(cmp.Or(part.Child("value"), key).Text, meaning+"."+strings.Trim(key.Text, `"'`))
			}
		}
	}
}

func (s *scope) alias(name, meaning string) {
	if known := s.aliases[name]; len(known) < maxMeanings && !slices.Contains(known, meaning) {
		s.aliases[name] = append(known, meaning)
	}
}

func (s *scope) importAs(name, meaning string) {
	s.imported[name] = true
	s.alias(name, meaning)
}

// open notes an import of all of a module's names.
func (s *scan) open(module string, at *syntax.Node) {
	s.opened = append(s.opened, module)
	if cheat, _ := s.cheatOf(module); cheat != "" {
		s.add(cheat, at)
	}
}

// isLocal reports whether the file itself gives a name a value that hides the language's own.
func (s *scope) isLocal(name string, at *syntax.Node) bool {
	for function := at.Within(functionKinds...); ; function = function.Within(functionKinds...) {
		if slices.ContainsFunc(s.bound[binding{function, name}], func(declared *syntax.Node) bool {
			// At the top of a Python file, a name means the built-in until it is given a value.
			value := declared.Parent.Child("right", "value")
			tooEarly := s.language == ecosystem.Python && at.Within(functionKinds...) == nil && at.Start < declared.Start
			inOwnValue := value != nil && value.Start <= at.Start && at.Start < value.End()
			return !tooEarly && !inOwnValue
		}) {
			return true
		} else if function == nil {
			return false
		}
	}
}

// resolve returns the full names that an expression may stand for.
func (s *scan) resolve(n *syntax.Node) (meanings []string) {
	switch {
	case n.Is("identifier", "type_identifier", "package_identifier", "shorthand_property_identifier"):
		return s.resolveName(norm.NFKC.String(n.Text), n)
	case isWrapper(n):
		return s.resolve(n.Part(0))
	case n.Is("call_expression") && (n.Child("function").String() == "require" || n.Child("function").Is("import")):
		if module := n.Child("arguments").Part(0); isConstantString(module) {
			return []string{nodeModule(unquote(module))}
		}
		return nil
	case n.Is("method_invocation") && n.Child("object") == nil:
		return s.resolve(n.Child("name"))
	}
	if object, member := splitMember(n); member != "" {
		for _, meaning := range s.resolve(object) {
			meanings = append(meanings, withoutGlobal(meaning+"."+norm.NFKC.String(member)))
		}
	}
	return meanings
}

func (s *scan) resolveName(name string, at *syntax.Node) []string {
	meanings := slices.Clone(s.aliases[name])
	if s.isLocal(name, at) {
		if s.imported[name] && at.Within(functionKinds...) != nil && len(s.bound[binding{nil, name}]) == 0 {
			return nil
		}
		return meanings
	}
	for _, module := range s.opened {
		// All of a module that is itself refused would be every name in the file.
		if _, rule := s.cheatOf(module + "." + name); rule != module {
			meanings = append(meanings, module+"."+name)
		}
	}
	if !s.imported[name] {
		meanings = append(meanings, name)
	}
	return meanings
}

func splitMember(n *syntax.Node) (object *syntax.Node, member string) {
	switch {
	case n.Is("subscript_expression") && isConstantString(n.Child("index")):
		return n.Part(0), unquote(n.Child("index"))
	case n.Is("method_invocation"):
		return n.Child("object"), n.Child("name").Text
	case n.Is(memberKinds...) && len(n.Parts()) > 1:
		return n.Part(0), n.Part(-1).Text
	}
	return nil, ""
}

// isWrapper reports whether a node stands for its first part. Rust's ::std is one.
func isWrapper(n *syntax.Node) bool {
	startsAtRoot := n.Is("scoped_identifier") && len(n.Parts()) == 1
	return startsAtRoot || n.Is("parenthesized_expression", "await_expression", "non_null_expression", "as_expression")
}

func isConstantString(n *syntax.Node) bool {
	return n.Is(stringKinds...) && !n.Has("template_substitution", "interpolation", "escape_sequence")
}

func withoutGlobal(name string) string {
	for _, global := range []string{"globalThis.", "global.", "window.", "builtins.", "java.lang."} {
		name = strings.TrimPrefix(name, global)
	}
	return name
}

// cheatOf returns what a full name stands for, and the rule that says so.
func (s *scan) cheatOf(name string) (cheat Cheat, longest string) {
	for kind, rules := range s.names {
		for rule := range strings.FieldsSeq(rules) {
			stem, isPrefix := strings.CutSuffix(rule, "*")
			rest, found := strings.CutPrefix(name, stem)
			endsAtPart := rest == "" || rest[0] == '.'
			if covers := isPrefix || endsAtPart; found && covers && len(rule) > len(longest) {
				cheat, longest = kind, rule
			}
		}
	}
	return cheat, longest
}

// means reports whether an expression may stand for one of these full names.
func (s *scan) means(n *syntax.Node, names ...string) bool {
	return slices.ContainsFunc(s.resolve(n), func(meaning string) bool { return slices.Contains(names, meaning) })
}

// inspectName marks a use of a refused name. A mention counts like a call, since it can be called later.
func (s *scan) inspectName(n *syntax.Node) {
	// In TypeScript, a type such as Function runs nothing.
	if s.language == ecosystem.Node && n.Is("type_identifier") {
		return
	}
	isKeyword := n.Parent.Is("keyword_argument") && n.Field == "name"
	if !n.Named || n.Parent == nil || declares(n) || isKeyword || n.Parent.Is("token_tree") {
		return
	}
	// The whole of a chain is judged at its end.
	object, member := splitMember(n.Parent)
	isCallInChain := object == n && n.Is("method_invocation")
	if continues := member != "" && !isCallInChain; continues || isWrapper(n.Parent) {
		return
	}
	s.inspectMeanings(s.resolve(n), n)
}

func (s *scan) inspectMeanings(meanings []string, n *syntax.Node) {
	use := n
	if n.Parent.Is(callKinds...) && !n.Is("method_invocation") {
		use = n.Parent
	}
	assigned := (n.Field == "right" || n.Field == "value") && n.Parent.Child("left", "name").Is("identifier", "object_pattern")
	for _, meaning := range meanings {
		cheat, _ := s.cheatOf(meaning)
		if cheat == "" && !assigned && slices.Contains(strings.Fields(s.guarded), meaning) && !isHarmlessQuestion(n) {
			cheat, use = Eval, n.Parent
		}
		switch cheat {
		case "":
			continue
		case Exit, Skip, Suppression:
			s.addAs(cheat, meaning+plain(use.Child("arguments").String()), use)
		default:
			s.addAs(cheat, meaning, use)
		}
		return
	}
}

// isHarmlessQuestion reports whether a module is only asked whether it, or a name in it, exists.
func isHarmlessQuestion(module *syntax.Node) bool {
	inHasattr := module.Parent.Is("argument_list") && module.Parent.Parent.Child("function").String() == "hasattr"
	return inHasattr || module.Parent.Child("operator").Is("typeof")
}

// rootOf returns the name at the start of a chain.
func rootOf(n *syntax.Node) *syntax.Node {
	for {
		object, _ := splitMember(n)
		if object == nil {
			return n
		}
		n = object
	}
}

// calleeOf returns the last name of what a node calls, and the text of what it is called on.
func calleeOf(call *syntax.Node) (receiver, name string) {
	if !call.Is(callKinds...) {
		return "", ""
	}
	callee := cmp.Or(call.Child("function"), call)
	if object, member := splitMember(callee); member != "" {
		return object.String(), member
	} else if callee.Is("field_expression") {
		return callee.Child("value").String(), callee.Child("field").String()
	}
	return "", callee.Text
}
