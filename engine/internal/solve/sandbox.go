package solve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/verify"
)

// checkSandbox runs a task's checks through the runner. Only the task as it was
// given may download anything; candidates are answered from that recording.
type checkSandbox struct {
	workspace *runner.Workspace
	workflows []*pipeline.Workflow
	folder    string
	// budget is the search's, and limit that of one check, if the task sets it.
	budget, limit time.Duration
	// slowest is the longest that a check of the unchanged task took.
	slowest atomic.Int64
}

var errCheckTooSlow = errors.New("the check took too long")

func (b *checkSandbox) Run(ctx context.Context, check verify.Check, candidate verify.Candidate) (verify.Result, error) {
	workflow, job, err := b.workflowOf(check)
	if err != nil {
		return verify.Result{}, err
	}
	tree, err := b.workspace.Tree.With(ctx, candidate.Files)
	if err != nil {
		return verify.Result{}, err
	}
	changed, began := len(candidate.Files) > 0, time.Now()
	limit := cmp.Or(b.limit, b.budget/2)
	if changed {
		limit = cmp.Or(b.limit, max(b.budget/5, 3*time.Duration(b.slowest.Load())))
	}
	timed, cancel := context.WithTimeoutCause(ctx, limit, errCheckTooSlow)
	defer cancel()
	run := func(options runner.Options) ([]*runner.Result, error) {
		options.Tree, options.Offline, options.Hooks.Script = tree, changed, withoutCachedTests
		return b.workspace.RunWorkflow(timed, workflow, runner.Plan{Job: job, SkipUnusedNeeds: true, Options: func(*runner.Leg) runner.Options { return options }})
	}
	results, err := run(runner.Options{})
	tooSlow := ctx.Err() == nil && errors.Is(context.Cause(timed), errCheckTooSlow)
	switch {
	case err != nil && tooSlow:
		return verify.Result{Reason: fmt.Sprintf("it did not end within %s", limit.Round(time.Second))}, nil
	case err != nil:
		return verify.Result{}, err
	case len(results) == 0:
		return verify.Result{}, runner.NoSuchJob(b.workflows, job)
	}
	result := judgeResults(results, check)
	if !changed {
		b.slowest.Store(max(b.slowest.Load(), int64(time.Since(began))))
	}
	if !changed && !result.Passed && check.Job != "" {
		// The steps after the failure have downloads to record too. How they end is of no interest.
		_, _ = run(runner.Options{KeepGoing: true})
	}
	return result, ctx.Err()
}

// withoutCachedTests has tests run even where a build cache holds their results.
func withoutCachedTests(_ context.Context, _ *runner.Machine, _ int, script *runner.Script) error {
	builtin.RerunCachedTests(script.Env)
	return nil
}

func (b *checkSandbox) workflowOf(check verify.Check) (*pipeline.Workflow, string, error) {
	if check.Job == "" {
		workflow, err := runner.CommandWorkflow("cd " + shell.Quote("./"+b.folder) + "\n" + check.Command)
		return workflow, "", err
	}
	for _, workflow := range b.workflows {
		job := strings.TrimPrefix(check.Job, path.Base(workflow.File.Path)+"/")
		if id, _, _ := strings.Cut(job, " ("); workflow.Job(id) != nil || job != check.Job {
			return workflow, job, nil
		}
	}
	return nil, "", runner.NoSuchJob(b.workflows, check.Job)
}

var notFound = lazy.Regexp(`(?m)([\w.+-]+): command not found$`)

func judgeResults(results []*runner.Result, check verify.Check) verify.Result {
	var output strings.Builder
	for _, result := range results {
		for i, step := range result.Steps {
			isAddedCheckout := check.Job == "" && i == 0
			if step.Step != nil && !isAddedCheckout {
				output.WriteString(printed(step.Log))
			}
		}
		if result.Green() {
			continue
		}
		failure := verify.Result{Output: output.String(), Reason: result.Reason}
		failure.Doubt = result.FailedStep() < 0 || result.Cause == runner.CauseProgram || result.Cause == runner.CauseSecret
		if _, exit, found := strings.Cut(result.Reason, `" failed`); found && check.Job == "" {
			failure.Reason = "it failed" + exit
		}
		if missing := notFound().FindStringSubmatch(failure.Output); missing != nil && slices.Contains(strings.FieldsFunc(check.Command, isShellBreak), missing[1]) {
			failure.Doubt, failure.Reason = true, missing[1]+" is not on the sandbox's PATH"
		}
		return failure
	}
	return verify.Result{Passed: true, Output: output.String()}
}

func isShellBreak(r rune) bool { return strings.ContainsRune(" \t\n;&|=()", r) }

// printed is what a step wrote, without time stamps and the runner's own lines.
func printed(log string) string {
	var text strings.Builder
	if _, rest, found := strings.Cut(log, "##[endgroup]\n"); found {
		log = rest
	}
	for line := range strings.Lines(log) {
		_, line, _ = strings.Cut(line, " ")
		if !strings.HasPrefix(line, "##[error]Process completed") {
			text.WriteString(line)
		}
	}
	return text.String()
}
