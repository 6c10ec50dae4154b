package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var missingTimeout = Rule{
	ID: "missing-timeout", Agent: record.Timing,
	Title:   "A job has no time limit",
	Why:     "A step that hangs holds a runner, and the merge, for GitHub's default of six hours.",
	Advice:  "Set `timeout-minutes` to a few times what the job usually takes.",
	Grading: "Low. A job that only prints, or whose every script has its own limit, is let pass. GitLab projects have a default of their own.",
	job: func(p *pass, job *flow.Job) {
		if job.TimeoutMinutes != nil || job.Uses != nil || p.onGitLab() {
			return
		}
		limited := slices.ContainsFunc(job.Steps, func(step *flow.Step) bool { return step.TimeoutMinutes != nil })
		mayHang := func(step *flow.Step) bool {
			scriptMayHang := step.Run != nil && !onlyJudges(step)
			actionMayHang := step.Uses != nil && !limited
			mayHang := scriptMayHang || actionMayHang
			return mayHang && step.Parent == nil && step.TimeoutMinutes == nil
		}
		if slices.ContainsFunc(job.Steps, mayHang) {
			p.report(hit{at: job.Pos, severity: record.Low, message: "The job has no `timeout-minutes`."})
		}
	},
}
