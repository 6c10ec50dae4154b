package rules

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var templateInjection = Rule{
	ID: "template-injection", Agent: record.SupplyChain,
	Title: "Someone else's text becomes code",
	Why: "An expression is pasted into the script before the shell reads it, so a title or a branch name " +
		"that holds `$(...)` runs as a command, with the job's token and secrets.",
	Advice: "Pass the value through `env`, and read it in the script as a quoted variable.",
	Grading: "Critical when anyone can start the job with its secrets or a write token. High when anyone can start it, " +
		"and when a pull request's or a commit's text reaches a job that has secrets or more than a read token. " +
		"Medium behind a maintainer's approval, or with nothing to steal. Low for text that takes write access to set. " +
		"Booleans, numbers, enums, hashes and literals are safe. It also covers `eval` and `sh -c`, and GitLab's inputs.",
	anyStep: checkInjection, workflow: checkInterpolations,
}

// codeInputs are the inputs that well-known actions run as code.
var codeInputs = map[string][]string{
	"actions/github-script": {"script"}, "azure/cli": {"inlineScript"}, "azure/powershell": {"inlineScript"},
	"appleboy/ssh-action": {"script"}, "addnab/docker-run-action": {"run", "options"},
	"nick-fields/retry": {"command", "on_retry_command", "new_command_on_retry"}, "nick-invision/retry": {"command"},
	"wandalen/wretry.action": {"command"}, "amadevus/pwsh-script": {"script"}, "jannekem/run-python-script-action": {"script"},
	"cardinalby/js-eval-action": {"expression"}, "mikefarah/yq": {"cmd"}, "sergeysova/jq-action": {"cmd"},
	"devcontainers/ci": {"runCmd"}, "uraimo/run-on-arch-action": {"run", "install", "setup"},
	"cross-platform-actions/action": {"run"}, "vmactions/freebsd-vm": {"run", "prepare"},
	"reactivecircus/android-emulator-runner": {"script"}, "coactions/setup-xvfb": {"run"},
}

// codeNodes returns the values that a step runs as code.
func codeNodes(step *flow.Step) []*pipeline.Node {
	if step.Run != nil {
		return []*pipeline.Node{step.Run}
	}
	var nodes []*pipeline.Node
	for _, input := range codeInputs[step.Uses.Name()] {
		nodes = append(nodes, step.With.Get(input))
	}
	return nodes
}

func checkInjection(p *pass, step *flow.Step) {
	for _, node := range codeNodes(step) {
		for _, segment := range node.Segments() {
			v := step.Scope.Segment(node, segment)
			isOthersCode := v.Trust < flow.Outsider && step.Via != nil
			isOnlyUnseen := v.Trust == flow.Opaque && !p.Settings.Audit.Pedantic
			if v.Trust == flow.Safe || v.Has(flow.AgentOutput) || isOthersCode ||
				isOnlyUnseen || isOwnCommand(step, node, segment, v) {
				continue
			}
			h := hit{
				at: node.PosAt(segment.Start), severity: codeSeverity(step, v), subject: segment.Text, value: v, exposes: true,
				message: code("${{ "+segment.Text+" }}") + " is pasted into a script.", fix: envFix(step, segment, v),
			}
			if v.Trust > flow.Opaque {
				h.message += " " + whoWrites(step, v)
			}
			if step.Run == nil {
				h.advice = "Pass the value through `env`, and have the script read the variable, as in `process.env.NAME`."
			}
			p.report(h)
		}
	}
	for _, eval := range step.Evals {
		if v := eval.Value; v.Trust == flow.Outsider && !v.Has(flow.AgentOutput) {
			p.report(hit{
				at: eval.Pos(), severity: codeSeverity(step, v), subject: eval.Into + " " + v.Origin, value: v, exposes: true,
				message: code(eval.Into) + " runs a variable's text as code. " + whoWrites(step, v),
				advice:  "Pass the variable as an argument, or put the inner script in single quotes so that it reads the variable itself.",
			})
		}
	}
}

// isOwnCommand reports whether an input is a whole line of the script: a command that the caller is meant to give.
func isOwnCommand(step *flow.Step, node *pipeline.Node, segment pipeline.Segment, v flow.Value) bool {
	before, after := strings.TrimRight(node.Value[:segment.Start], " "), strings.TrimLeft(node.Value[segment.End:], " ")
	return v.Trust == flow.Insider && step.Events.Unknown() &&
		(before == "" || strings.HasSuffix(before, "\n")) && (after == "" || after[0] == '\n')
}

// envFix moves an expression into `env`, where the script's quoting shows that its meaning is kept.
func envFix(step *flow.Step, segment pipeline.Segment, v flow.Value) *record.Fix {
	source := flow.Name(segment.Expr)
	if step.Run == nil || step.Shell.Dialect != shell.Posix || step.Shell.Varies || step.Script.Partial || step.Run.Anchored ||
		source == "" || strings.Contains(source, "*") || step.Run.Style != pipeline.Block && step.Run.Style != pipeline.Plain {
		return nil
	}
	words := wordsOf(source)
	name := strings.ToUpper(strings.Join(words[max(0, len(words)-3):], "_"))
	name = strings.NewReplacer("GITHUB_EVENT_", "", "EVENT_", "", "GITHUB_", "", "RUNNER_", "").Replace(name)
	variable, quoting := "${"+name+"}", quotingAt(step.Script, segment)
	start, end := segment.Start, segment.End
	switch {
	case name == "" || name[0] <= '9' || !strings.Contains(name, "_"):
		return nil
	case quoting == unquoted && v.Trust == flow.Outsider && segment.Start > 0:
		variable = `"` + variable + `"`
	case quoting == singleQuoted && step.Run.Value[start-1] == '\'' && step.Run.Value[end] == '\'':
		variable, start, end = `"`+variable+`"`, start-1, end+1
	case quoting == singleQuoted:
		variable = `'"` + variable + `"'`
	case quoting != doubleQuoted:
		return nil
	}
	replace := edit.ReplaceText(step.Run.PosAt(start), step.Run.Value[start:end], variable)
	expression := "${{ " + segment.Text + " }}"
	if step.Env.Get(name).Text() == expression {
		return edit.Fix(replace)
	}
	if _, taken := step.Scope.Env(name); taken || hasVariable(step.Run.Value, name) {
		return nil
	}
	return edit.Fix(edit.AddInto(step.Node, "env", "run", name+": "+expression), replace)
}

func hasVariable(script, name string) bool {
	return containsAny(script, "$"+name, "${"+name, name+"=")
}

type quoting uint8

const (
	otherQuoting quoting = iota
	unquoted
	doubleQuoted
	// singleQuoted is text that echo prints. Any other command may take such text as a program, as jq and awk do.
	singleQuoted
)

// quotingAt says how an expression is quoted, when it is part of an argument or of an assignment's value.
func quotingAt(script *shell.Script, segment pipeline.Segment) quoting {
	holds := func(n syntax.Node) bool {
		return int(n.Pos().Offset()) <= segment.Start && segment.End <= int(n.End().Offset())
	}
	found, printed := otherQuoting, false
	for _, stmt := range stmtsAround(script, segment.Start) {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.Stmt:
				if holds(n) {
					printed = script.Command(n).Is("echo")
				}
				// These hand their text to another shell, which would not have the variable.
				if c := script.Command(n); c != nil && holds(n) && (c.Has("-c") || oneOf(c.Program, "eval", "ssh")) {
					found = otherQuoting
					return false
				}
			case *syntax.Redirect, *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.CaseItem:
				if holds(n) {
					found = otherQuoting
					return false
				}
			case *syntax.Word:
				if holds(n) {
					found = unquoted
				}
			case *syntax.DblQuoted:
				if holds(n) {
					found = doubleQuoted
				}
			case *syntax.SglQuoted:
				if holds(n) && printed && !n.Dollar {
					found = singleQuoted
				} else if holds(n) {
					found = otherQuoting
				}
			}
			return true
		})
	}
	return found
}

func checkInterpolations(p *pass, w *pipeline.Workflow) {
	for _, block := range w.Interpolations {
		severity, message := record.Low, "Whoever starts the pipeline chooses its text."
		if strings.Contains(block.Text, "expand_vars") {
			severity, message = record.Medium, "`expand_vars` pastes the text of variables in too."
			for word := range strings.FieldsFuncSeq(block.Value, func(r rune) bool { return strings.ContainsRune("${} \"'", r) }) {
				if flow.RunnerVariable(word).Trust == flow.Outsider {
					severity, message = record.High, "`expand_vars` fills it from "+code(word)+", which an outsider chooses."
				}
			}
		} else if !block.Free {
			continue
		}
		p.report(hit{
			at: block.Pos, severity: severity, subject: block.Text,
			message: code("$[[ "+block.Text+" ]]") + " is pasted into a script. " + message,
			advice:  "Put the input in a variable and quote that in the script, or limit it with `options` or `regex`.",
		})
	}
}
