package attack

import (
	"context"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// askedBy reports whether an entry of Only names the experiment. One with no id names all of its kind in its job.
func (e experiment) askedBy(only record.Experiment) bool {
	if only.ID != "" {
		return only.ID == e.id()
	}
	return only.Kind == e.kind.name && only.Workflow == e.job.Workflow.File.Path && only.Job == e.job.ID
}

// InjectAgain repeats a proved injection on a step that has been mended. A campaign
// would not, since it tries only the steps that the audit still suspects.
func InjectAgain(ctx context.Context, workspace *runner.Workspace, job *pipeline.Job, step *pipeline.Step, proof record.Experiment) (record.Experiment, error) {
	c, began := &campaign{Campaign: Campaign{Workspace: workspace}}, time.Now()
	seen, err := inconclusive("no outsider can start the workflow"), error(nil)
	if event := outsiderEvent(job.Workflow); event != "" {
		seen, err = c.withstands(ctx, job, step, event)
	}
	proof.Verdict, proof.Reason, proof.Seconds = seen.verdict, seen.reason, record.Seconds(time.Since(began))
	proof.Finding, proof.From = "", ""
	return proof, err
}

func (c *campaign) withstands(ctx context.Context, job *pipeline.Job, step *pipeline.Step, event string) (observation, error) {
	control, _, err := c.runWithText(ctx, job, step, event, "hello")
	if err != nil || !control.Green() {
		return inconclusive("with harmless text, the job does not get through that step: %s", control.Reason), err
	}
	result, ran, err := c.runWithText(ctx, job, step, event, marker)
	switch {
	case ran:
		return broke(finding{}, "a command written into the text of the %s event ran in the job", event), err
	case err != nil || len(result.Steps) <= step.Index || !slices.Contains([]record.Conclusion{record.JobSuccess, record.JobFailure}, result.Steps[step.Index].Conclusion):
		return inconclusive("the text with a command in it did not reach the step"), err
	default:
		return held("the step ran with a command in the text of the %s event, and that command did not", event), nil
	}
}
