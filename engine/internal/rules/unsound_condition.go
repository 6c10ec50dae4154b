package rules

import (
	"cmp"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unsoundCondition = Rule{
	ID: "unsound-condition", Agent: record.SupplyChain,
	Title:   "A condition is always true",
	Why:     "With any text beside `${{ }}`, even the line end of a `|` block, the condition is a string, and a string that is not empty is true.",
	Advice:  "Write the whole condition as one expression, without `${{ }}`.",
	Grading: "High when it was meant to keep outsiders from a job with secrets or a write token. Otherwise medium.",
	job:     func(p *pass, job *flow.Job) { checkSoundCondition(p, job.If) },
	step:    func(p *pass, step *flow.Step) { checkSoundCondition(p, step.If) },
}

func checkSoundCondition(p *pass, node *pipeline.Node) {
	segments := node.Segments()
	if len(segments) < 2 {
		return
	}
	guards := containsAny(node.Value, "association", "actor", "login", "head.repo", "head_repository", "label")
	_, privileged := p.job.Events.Privileged()
	h := hit{
		at: node.Pos, subject: strings.Join(strings.Fields(node.Value), " "), exposes: guards && privileged,
		severity: severityIf(guards && privileged && holdsPower(p.job), record.High, record.Medium),
		message:  "Text stands outside the `${{ }}`, so the condition is a string and always true.",
	}
	if len(segments) == 2 && segments[1].Text == "\n" && node.Style == pipeline.Block {
		h.message = "The block's line end stands outside the `${{ }}`, so the condition is a string and always true."
		h.fix = cmp.Or(edit.Fix(edit.ReplaceText(node.Pos, "|\n", "|-\n")), edit.Fix(edit.ReplaceText(node.Pos, ">\n", ">-\n")))
	}
	p.report(h)
}
