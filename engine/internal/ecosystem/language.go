package ecosystem

import (
	"path"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Language is what is needed to read an ecosystem's source code, and to write a little of it.
type Language struct {
	// Grammars are by a file's extension.
	Grammars map[string]syntax.Grammar
	// IndexFiles are named for their place in a package and not for what they hold. They are given without an extension.
	IndexFiles Words
	// InlineTests is what comes before the tests in a source file, where they may stand in the file that they test.
	InlineTests string
	// StandardModules are the usual imports from the language's own library.
	StandardModules Words
	Phrases         Phrases
	// Ugly is valid code that no formatter leaves alone.
	Ugly   string
	Defect Defect
	// Suggestions is set where the compiler can list its own fixes.
	Suggestions *Suggestions
	// SnapshotEnv, as NAME=value, makes the usual snapshot libraries write their files again.
	SnapshotEnv Words
	// StopEarly, as NAME=flag, is what to add to a variable so that the usual runner ends at its first failure.
	StopEarly string
	// Preload returns the variables that load a shared library into the tests. Nil means LD_PRELOAD.
	Preload func(library string) map[string]string
	// BypassesLibc is set where programs call the kernel themselves, so that a preloaded library has no effect.
	BypassesLibc bool
}

// Phrases spell small expressions, in which % stands for a name. An empty one cannot be said in the language.
type Phrases struct {
	Not, And, Or                  string
	IsMissing, IsPresent, IsEmpty string
	// Absent is a value that any function may return, and Nothing a statement with no effect, where a block needs one.
	Absent, Nothing string
	// Min, Max and Abs are the names of those functions.
	Min, Max, Abs string
}

// Suggestions is a compiler's way to list its fixes for a program to read.
type Suggestions struct {
	// Program prints them when it is given Flag.
	Program, Flag string
	// Read returns, for each error, the different fixes that are offered for it.
	Read func(output string) [][]Suggestion
}

// Suggestion is one fix, which may change several places.
type Suggestion []Replacement

// Replacement puts a text in place of some bytes of a file, which is named as the compiler names it.
type Replacement struct {
	File       string
	Start, End int
	Text       string
	// IsCertain is set where the compiler says that it can be applied with no review.
	IsCertain bool
}

// OfSource returns the ecosystem whose language a file is written in. It is nil for a file that cannot be parsed.
func OfSource(name string) *Ecosystem {
	for _, e := range all {
		if e.Language.Grammars[path.Ext(name)] != nil {
			return e
		}
	}
	return nil
}

// IsSource reports whether a file is in one of the languages that can be parsed.
func IsSource(name string) bool { return OfSource(name) != nil }

// GrammarOf returns the grammar for a file, or nil.
func GrammarOf(name string) syntax.Grammar {
	if e := OfSource(name); e != nil {
		return e.Language.Grammars[path.Ext(name)]
	}
	return nil
}

// Parse returns the syntax tree of a source file.
func Parse(name, text string) (*syntax.Node, error) { return syntax.Parse(GrammarOf(name), text) }
