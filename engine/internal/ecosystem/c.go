package ecosystem

import (
	"slices"

	cgrammar "github.com/tree-sitter/tree-sitter-c/bindings/go"
	cppgrammar "github.com/tree-sitter/tree-sitter-cpp/bindings/go"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// C and C++ are parsed only to put a defect into them.
var cGrammars = map[string]syntax.Grammar{
	".c": cgrammar.Language, ".h": cppgrammar.Language, ".cc": cppgrammar.Language, ".cpp": cppgrammar.Language,
	".cxx": cppgrammar.Language, ".hpp": cppgrammar.Language, ".hh": cppgrammar.Language,
}

// cDefect needs no header. It is a declaration, since C89 allows no statement before one.
var cDefect = Defect{
	Functions: "function_definition", Statement: `volatile int pipeproof __attribute__((unused)) = *(volatile int *)0`,
	Semicolon: AlwaysSemicolon, Spares: cannotTakeCDefect,
}

// cannotTakeCDefect holds for what the compiler itself may run, and for text that macros kept from being parsed.
func cannotTakeCDefect(function *syntax.Node) bool {
	isConstant := slices.ContainsFunc(function.Children, func(n *syntax.Node) bool { return Words("constexpr consteval").Has(n.Text) })
	isFunction := function.Child("declarator").Has("function_declarator") && function.Child("body").Is("compound_statement")
	startsWithDirective := function.Child("body").Part(0) != nil && function.Child("body").Part(0).Text[0] == '#'
	return isConstant || !isFunction || startsWithDirective || function.Has("ERROR") || functionName(function) == "main"
}

// declaredName goes past the pointers, parameters and namespaces around a function's name.
func declaredName(declarator *syntax.Node) string {
	for {
		inner := declarator.Child("declarator", "name")
		if inner == nil && declarator.Is("reference_declarator") {
			inner = declarator.Part(0)
		}
		if inner == nil {
			return declarator.Text
		}
		declarator = inner
	}
}
