package ecosystem

import (
	"path"
	"slices"
	"strings"

	sh "mvdan.cc/sh/v3/syntax"
)

const shellDefect = `[ -z "$$" ] || exit 97`

func isShell(file string) bool { return Words("*.sh *.bash *.bats").match(file) }

func parseScript(text string) *sh.File {
	file, err := sh.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return &sh.File{}
	}
	return file
}

// breakScript is [BreakFunctions] for shell. A script with no wanted function counts as one, by its file's name.
func breakScript(name, text string, wanted func(string) bool) (broken string, functions []string) {
	script := parseScript(text)
	var starts []int
	sh.Walk(script, func(node sh.Node) bool {
		if function, ok := node.(*sh.FuncDecl); ok && function.Name != nil && wanted(function.Name.Value) {
			if body, ok := function.Body.Cmd.(*sh.Block); ok && len(body.Stmts) > 0 {
				starts, functions = append(starts, int(body.Stmts[0].Pos().Offset())), append(functions, function.Name.Value)
			}
		}
		return true
	})
	if len(starts) == 0 && len(script.Stmts) > 0 && wanted(path.Base(name)) {
		starts, functions = []int{int(script.Stmts[0].Pos().Offset())}, []string{path.Base(name)}
	}
	for _, start := range slices.Backward(starts) {
		text = text[:start] + shellDefect + "; " + text[start:]
	}
	return text, functions
}

// printedByScript returns where each text starts that a script prints.
func printedByScript(text string) (starts []int) {
	sh.Walk(parseScript(text), func(node sh.Node) bool {
		if call, ok := node.(*sh.CallExpr); ok && len(call.Args) > 1 && Words("echo printf").Has(call.Args[0].Lit()) {
			starts = append(starts, int(call.Args[1].Pos().Offset()))
		}
		return true
	})
	return starts
}
