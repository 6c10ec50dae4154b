package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unsoundGate = Rule{
	ID: "unsound-gate", Agent: record.FalseGreen,
	Title: "A job that sums up the others can pass when they fail",
	Why: "GitHub counts a skipped job as a pass. If the job that branch rules require is skipped, " +
		"or never looks at the results, broken code can be merged.",
	Advice: "Give it `if: always()`, and make it fail unless every job in `needs` ended in success.",
	Grading: "High when the job is a required check, or does nothing but wait and is named like one, such as `ci-ok`. " +
		"Medium when it misses a cancelled job, or some of its `needs`. Low when a job that runs tests is not among them.",
	job: checkGate,
}

// isGate reports whether a job is there only to sum up others, going by its name and its steps.
func isGate(job *flow.Job) bool {
	names := job.ID + " " + job.Name.Text()
	named := hasWord(names, "ok", "green", "greens", "allgreen", "success", "successful", "succeeded", "pass", "passed", "required", "gate",
		"conclusion", "status", "result", "results", "complete", "done", "ci", "all", "check", "checks") &&
		!hasWord(names, "notify", "report", "summary", "deploy", "release", "publish", "comment")
	return named && len(job.Needs) > 0 && len(job.Steps) > 0 && len(job.Dependents()) == 0 && job.Outputs == nil &&
		!slices.ContainsFunc(job.Steps, func(step *flow.Step) bool { return !onlyJudges(step) })
}

// onlyJudges reports whether a step does no more than print, test and exit.
func onlyJudges(step *flow.Step) bool {
	if step.Script == nil {
		return step.Uses.Name() == "re-actors/alls-green"
	}
	return !step.Script.Partial && !slices.ContainsFunc(step.Commands(), func(c *shell.Command) bool {
		return !oneOf(c.Program, "echo", "printf", "true", "false", ":", "exit", "test", "[", "jq", "grep", "set")
	})
}

func checkGate(p *pass, job *flow.Job) {
	guardsMerge := job.Events.Has("pull_request") || job.Events.Has("merge_group")
	if len(job.Needs) == 0 || p.onGitLab() || job.Caller != nil || !guardsMerge {
		return
	}
	required, gate := p.required(job.Job), isGate(job)
	guardsNothing := !required && !gate
	if guardsNothing || hasTwin(job.Job) {
		return
	}
	worst := severityIf(required || len(p.Settings.RequiredChecks) == 0, record.High, record.Low)
	condition := flow.Condition(job.If)
	if !flow.RunsAfterFailure(condition) {
		if slices.ContainsFunc(job.Needs, func(id string) bool { need := job.Workflow.Job(id); return need != nil && !p.required(need) }) {
			p.report(hit{
				at: job.Pos, severity: severityIf(gate, worst, record.Medium), subject: "skipped",
				message: "When a job in `needs` fails, this one is skipped, and a skipped check counts as passed.",
			})
		}
		return
	}
	// A job that runs only after a failure, and then fails, is sound.
	if gate && !strings.Contains(job.If.Value, "failure") {
		checkVerdict(p, job, worst)
	}
}

// hasTwin reports whether another job gives the same check its red result.
func hasTwin(job *pipeline.Job) bool {
	return slices.ContainsFunc(job.Workflow.Jobs, func(other *pipeline.Job) bool { return other != job && checkName(other) == checkName(job) })
}

// checkVerdict looks at what a gate that always runs makes of the results.
func checkVerdict(p *pass, job *flow.Job, worst record.Severity) {
	names, text, canFail := append(flow.Names(job.Node), flow.NamesIn(flow.Condition(job.If))...), job.If.Value, false
	for _, step := range job.Steps {
		names, text = append(names, flow.NamesIn(step.Condition)...), text+step.If.Text()+step.Run.Text()
		step.Env.Walk(func(n *pipeline.Node) { text += n.Value })
		canFail = canFail || step.Uses != nil || strings.Contains(step.Run.Value, "[[") || strings.Contains(step.Run.Value, "((") ||
			slices.ContainsFunc(step.Commands(), func(c *shell.Command) bool {
				return !oneOf(c.Program, "echo", "printf", "true", ":", "set") && !c.Is("exit", "0")
			})
	}
	unread := slices.DeleteFunc(slices.Clone(job.Needs), func(id string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return name == "needs" || strings.HasPrefix(name, "needs.*") || strings.HasPrefix(name+".", "needs."+strings.ToLower(id)+".")
		})
	})
	h := hit{at: job.If.Pos, severity: record.Medium}
	switch {
	case !canFail || len(unread) == len(job.Needs):
		h.severity, h.subject, h.message = worst, "blind", "The job always runs, and passes whatever the jobs in `needs` did."
	case len(unread) > 0:
		h.subject, h.message = "unread", "The job never looks at the result of "+code(strings.Join(unread, ", "))+"."
	case strings.Contains(text, "failure") && !containsAny(strings.ReplaceAll(text, "cancelled()", ""), "cancelled", "success"):
		h.subject, h.message = "cancelled", "The job looks only for `failure`, so a job that was cancelled or timed out passes."
	default:
		checkCoverage(p, job)
		return
	}
	p.report(h)
}

func checkCoverage(p *pass, gate *flow.Job) {
	for _, job := range gate.Workflow.Jobs {
		if job == gate.Job || job.If != nil || job.ContinueOnError != nil || p.required(job) || meantToFail(job.ID, job.Name.Text()) ||
			!hasWord(job.ID, "test", "tests") || len(job.Dependents()) > 0 {
			continue
		}
		p.report(hit{
			at: gate.Node.Entry("needs").Key.Pos, severity: record.Low, subject: "missing " + job.ID,
			message: "The job does not wait for " + code(job.ID) + ".", advice: "Add it to `needs`.",
		})
	}
}
