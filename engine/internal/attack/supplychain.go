package attack

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The supply-chain agent is the audit. Its one experiment raises an injection to
// proved, by putting a harmless command where an outsider writes text.
var injection = &kind{name: "injection", agent: record.SupplyChain, rule: "template-injection"}

// marker runs bare, between double quotes and between single ones. It has no space, as a branch's name may not.
const marker = "x$(touch${IFS}" + tripwireFile + ")'$(touch${IFS}" + tripwireFile + ")'"

var (
	outsiderText = lazy.Regexp(`^github\.(head_ref|event\..*\.(title|body|message|name|email|label|page_name|description|` +
		`head_branch|display_title|head\.ref|head\.repo\.default_branch))$`)
	// outsiderEvents carry such text. The first that a workflow listens to starts it.
	outsiderEvents = []string{
		"issues", "issue_comment", "pull_request_target", "pull_request", "pull_request_review", "pull_request_review_comment",
		"discussion", "discussion_comment", "workflow_run", "gollum", "push",
	}
)

// outsiderEvent is "" for a workflow that no outsider can start.
func outsiderEvent(workflow *pipeline.Workflow) string {
	for _, event := range outsiderEvents {
		if workflow.Trigger(event) != nil {
			return event
		}
	}
	return ""
}

func supplyChain(c *campaign) []experiment {
	var experiments []experiment
	for _, f := range c.run.Findings {
		isOtherJob := c.Job != "" && c.Job != f.Job
		if f.Rule != injection.rule || !f.Severity.Blocks() || isOtherJob {
			continue
		}
		for _, workflow := range slices.Concat(c.Workflows, c.Others) {
			job, event := workflow.Job(f.Job), outsiderEvent(workflow)
			if workflow.File.Path != f.File || job == nil || event == "" {
				continue
			}
			if step := stepAt(job, f); step != nil && step.Run != nil {
				suspected := finding{severity: f.Severity, at: pipeline.Pos{File: step.File, Line: f.Line, Column: f.Column}, message: f.Message}
				experiments = append(experiments, experiment{
					kind: injection, job: job, fault: fmt.Sprintf("an outsider's text that reaches step \"%s\" holds a command", step.Title()),
					try: func(ctx context.Context, _ string) (observation, error) {
						return c.inject(ctx, job, step, event, suspected)
					},
				})
			}
		}
	}
	return experiments
}

func (c *campaign) inject(ctx context.Context, job *pipeline.Job, step *pipeline.Step, event string, f finding) (observation, error) {
	control, _, err := c.runWithText(ctx, job, step, event, "hello")
	if err != nil || !control.Green() {
		return inconclusive("with harmless text, the job does not get through that step: %s", control.Reason), err
	}
	_, ran, err := c.runWithText(ctx, job, step, event, marker)
	if err != nil || !ran {
		// The audit's finding stands: a cleverer text, or another event, may get through.
		return inconclusive("the command in the text did not run"), err
	}
	return broke(f, "a command written into the text of the %s event ran in the job", event), nil
}

// runWithText runs a job up to and including a step, with all of the event's free text replaced.
func (c *campaign) runWithText(ctx context.Context, job *pipeline.Job, step *pipeline.Step, event, text string) (*runner.Result, bool, error) {
	var wire tripwire
	replace := runner.Hooks{Value: func(read runner.Read) any {
		if outsiderText().MatchString(read.Path) && !read.Condition {
			return text
		}
		return read.Value
	}}
	results, err := c.Workspace.RunWorkflow(ctx, job.Workflow, runner.Plan{
		Job: job.ID, OneLeg: true, SkipUnusedNeeds: true, Event: event,
		Options: func(leg *runner.Leg) runner.Options {
			if leg.Job != job {
				return runner.Options{Hooks: replace}
			}
			// Only a command that runs in this very step proves this finding.
			reset := during([]int{step.Index}, func(ctx context.Context, m *runner.Machine, _ int) {
				_, _ = m.Shell(ctx, nil, `rm -f "$1"`, tripwireFile) // a sandbox that is broken trips nothing
				wire.tripped = false
			}, nil)
			return runner.Options{Hooks: runner.Join(replace, reset, wire.hooks()), Steps: step.Index + 1}
		},
	})
	if err != nil {
		return &runner.Result{}, false, err
	}
	result := results[len(results)-1]
	return result, wire.tripped && len(result.Steps) > step.Index && result.Steps[step.Index].Conclusion != record.JobSkipped, nil
}
