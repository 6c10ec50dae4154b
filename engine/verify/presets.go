package verify

import (
	"cmp"
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Pytest accepts a candidate when a suite passes. The suite is pytest's arguments.
func Pytest(sandbox Sandbox, suite string) Verifier {
	// As a module, pytest finds the code beside the tests, but it may be installed apart from python3.
	command := `run=pytest; if python3 -c 'import pytest' 2>/dev/null; then run='python3 -m pytest'; fi
PYTHONPATH=".${PYTHONPATH:+:$PYTHONPATH}" $run -q -rfEp --tb=short --color=no -p no:cacheprovider ` + suite
	return checker{sandbox: sandbox, name: "pytest " + suite, check: Check{Command: command}, refine: func(verdict *Verdict) {
		passed := 0
		for line := range strings.Lines(verdict.Output) {
			outcome, name, _ := strings.Cut(strings.TrimSpace(line), " ")
			if (outcome == "PASSED" || outcome == "FAILED") && strings.Contains(name, "::") {
				name, _, _ = strings.Cut(name, " - ")
				verdict.Names = append(verdict.Names, name)
				if outcome == "PASSED" {
					passed++
				}
			}
		}
		verdict.Tests = len(verdict.Names)
		if verdict.Rank == record.RankOK && passed == 0 {
			verdict.Rank, verdict.Summary = record.RankFail, "no test passed"
		} else if verdict.Tests > 0 {
			verdict.Summary = fmt.Sprintf("%d of %d tests passed", passed, verdict.Tests)
		}
	}}
}

// Pyright accepts a candidate in which pyright finds no error. The target is its arguments.
func Pyright(sandbox Sandbox, target string) Verifier {
	command := "PYRIGHT_PYTHON_IGNORE_WARNINGS=1 pyright " + target
	return checker{sandbox: sandbox, name: "pyright " + target, check: Check{Command: command}, refine: func(verdict *Verdict) {
		for line := range strings.Lines(verdict.Output) {
			count, rest, _ := strings.Cut(line, " ")
			if errors, err := strconv.Atoi(count); err == nil && strings.HasPrefix(rest, "error") {
				verdict.Progress, verdict.Summary = 1/float64(1+errors), strings.TrimSpace(line)
			}
		}
	}}
}

//go:embed molecule.py
var moleculeScript string

// Molecule scores the SMILES string in a file by RDKit's QED, a drug-likeness from
// 0 to 1. The molecule is valid if it is in one piece and holds the scaffold.
func Molecule(sandbox Sandbox, file, scaffold string) Verifier {
	return checker{
		sandbox: sandbox, name: "RDKit's QED of the molecule, which must keep the scaffold " + scaffold,
		refine: func(verdict *Verdict) {
			if last := lastLine(verdict.Output); strings.HasPrefix(last, "ModuleNotFoundError") {
				verdict.Rank, verdict.Summary = record.RankInconclusive, "the python3 on PATH has no RDKit; install it with pip"
			} else if verdict.Rank == record.RankFail {
				verdict.Summary = cmp.Or(last, verdict.Summary)
			}
			readScore(verdict)
		},
		// With -I, no file of the task can stand in for a module.
		check: Check{Command: fmt.Sprintf("python3 -I -c %s %s %s", shell.Quote(moleculeScript), inWorkspace(file), shell.Quote(scaffold))},
	}
}

func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return output[strings.LastIndexByte(output, '\n')+1:]
}

// inWorkspace is a shell's word for a file of the task, whichever folder the command runs in.
func inWorkspace(file string) string { return `"$GITHUB_WORKSPACE"/` + shell.Quote(file) }
