package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Lean accepts a Lean 4 file that compiles with no sorry, and whose theorems rest only
// on Lean's three axioms and on those of the original, which is its text as it was given.
func Lean(sandbox Sandbox, file, original string) Verifier {
	theorems, axioms := leanDeclarations(original)
	axioms = append(axioms, "propext", "Classical.choice", "Quot.sound")
	var questions strings.Builder
	for _, theorem := range theorems {
		questions.WriteString("\n#print axioms " + theorem)
	}
	command := fmt.Sprintf(`run=lean; if [ -e lakefile.lean ] || [ -e lakefile.toml ]; then run='lake env lean'; fi
printf '%%s\n' %s >> %[2]s; $run %[2]s`, shell.Quote(questions.String()), inWorkspace(file))
	return checker{sandbox: sandbox, name: "Lean 4 on " + file + ", with no sorry and no new axioms", check: Check{Command: command}, refine: func(verdict *Verdict) {
		gaps := strings.Count(verdict.Output, "declaration uses")
		verdict.Progress = 1 / float64(1+gaps+strings.Count(verdict.Output, ": error"))
		if verdict.Rank != record.RankOK {
			return
		}
		answers := axiomAnswer().FindAllStringSubmatch(verdict.Output, -1)
		verdict.Tests = len(answers)
		if gaps > 0 {
			verdict.Rank, verdict.Summary = record.RankFail, fmt.Sprintf("it compiles, with sorry in %d declarations", gaps)
			return
		} else if len(answers) < len(theorems) {
			verdict.Rank, verdict.Summary = record.RankFail, "Lean did not reach the end of the file"
		}
		for _, answer := range answers {
			for axiom := range strings.FieldsSeq(strings.ReplaceAll(answer[2], ",", " ")) {
				if !slices.Contains(axioms, axiom) {
					verdict.Rank, verdict.Summary = record.RankFail, fmt.Sprintf("%s rests on the new axiom %s", answer[1], axiom)
				}
			}
		}
	}}
}

var (
	axiomAnswer     = lazy.Regexp(`(?m)^'(.+)' (?:does not depend on any axioms|depends on axioms: \[([^\]]*)\])`)
	leanDeclaration = lazy.Regexp(`^\s*(?:@\[.*?\]\s*)?(?:(?:private|protected|public|noncomputable|nonrec)\s+)*(theorem|lemma|axiom|namespace|section|mutual|end)\b[ \t]*([^\s:({\[⦃]*)`)
	// leanEscapes leave a gap, trust the compiler, run a program, or change what the frozen statement means.
	leanEscapes = lazy.Regexp(`#(exit|eval|guard_msgs|print)\b|\+native\b|\bdebug\.\w+|\b(sorry|sorryAx|admit|axiom|native_decide|ofReduceBool|unsafe|implemented_by|extern|` +
		`macro|macro_rules|elab|elab_rules|by_elab|syntax|notation|infix[lr]?|prefix|postfix|instance|variable|include|run_cmd|run_tac|run_elab|run_meta|initialize)\b`)
)

// leanDeclarations returns the full names of a file's theorems and axioms.
func leanDeclarations(text string) (theorems, axioms []string) {
	var scopes []string
	for line := range strings.Lines(withoutLeanComments(text)) {
		match := leanDeclaration().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		name := strings.TrimSuffix(match[2], ".")
		full, rooted := strings.CutPrefix(name, "_root_.")
		if !rooted {
			full = strings.Join(scopes, "") + name
		}
		switch match[1] {
		case "namespace":
			scopes = append(scopes, name+".")
		case "section", "mutual":
			scopes = append(scopes, "")
		case "end":
			scopes = scopes[:max(0, len(scopes)-1)]
		case "axiom":
			axioms = append(axioms, full, name)
		default:
			theorems = append(theorems, full)
		}
	}
	return theorems, axioms
}

// withoutLeanComments keeps the lines where they are.
func withoutLeanComments(text string) string {
	var code strings.Builder
	depth, inLine, inString := 0, false, false
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case text[i] == '\n':
			inLine = false
			code.WriteByte('\n')
		case inLine:
		case inString && text[i] == '\\' && len(rest) > 1:
			code.WriteString(rest[:2])
			i++
		case !inString && strings.HasPrefix(rest, "/-"):
			depth, i = depth+1, i+1
		case depth > 0 && strings.HasPrefix(rest, "-/"):
			depth, i = depth-1, i+1
			code.WriteByte(' ')
		case depth > 0:
		case !inString && strings.HasPrefix(rest, "--"):
			inLine = true
		default:
			inString = inString != (text[i] == '"' && !strings.HasPrefix(rest, `"'`))
			code.WriteByte(text[i])
		}
	}
	return code.String()
}

// scanLean goes by words, as Lean's grammar is whatever a file makes it.
func scanLean(text string) *marks {
	found := &marks{owners: map[string]bool{"": true}}
	for i, line := range strings.Split(withoutLeanComments(text), "\n") {
		for _, word := range leanEscapes().FindAllString(line, -1) {
			found.cheats = append(found.cheats, mark{cheat: Unproved, what: word, code: line, line: i + 1})
		}
		if match := leanDeclaration().FindStringSubmatch(line); match != nil && (match[1] == "theorem" || match[1] == "lemma") {
			found.assertions = append(found.assertions, mark{cheat: RemovedAssertion, what: match[2], owner: match[2], code: line, line: i + 1, inTest: true})
		}
	}
	return found
}
