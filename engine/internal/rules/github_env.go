package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var githubEnv = Rule{
	ID: "github-env", Agent: record.SupplyChain,
	Title: "An outsider can set variables for later steps",
	Why: "A line end in the text starts another variable in `GITHUB_ENV`, such as `LD_PRELOAD` or `BASH_ENV`, " +
		"and a folder in `GITHUB_PATH` can replace any command.",
	Advice: "Read the text from `env` in the step that needs it, or check its form before you write it.",
	Grading: "Graded like `template-injection`. A title or a branch's name, which cannot hold a line end, is low, and only on events " +
		"that outsiders can fire. Where it is used later is followed by `template-injection`.",
	anyStep: func(p *pass, step *flow.Step) {
		for _, export := range step.Exports {
			v := export.Value
			if v.Trust < flow.Outsider {
				continue
			}
			severity := codeSeverity(step, v)
			dangerous := export.Name == "" || oneOf(export.Name, "PATH", "BASH_ENV", "LD_PRELOAD", "NODE_OPTIONS", "PYTHONPATH")
			setsOneVariable := v.OneLine() || export.Delimited
			if setsOneVariable && !dangerous {
				if _, privileged := step.Events.Privileged(); !privileged || export.Delimited {
					continue
				}
				severity = record.Low
			}
			p.report(hit{
				at: export.Pos(), severity: severity, subject: export.Into + " " + export.Name, value: v, exposes: true,
				message: "An outsider's text is written to " + code(export.Into) + ". " + whoWrites(step, v),
			})
		}
	},
}
