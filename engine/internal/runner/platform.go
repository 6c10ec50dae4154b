package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/gitlab"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// A platform is a CI system, as far as it differs from the runner's core, which follows GitHub Actions.
type platform interface {
	Traits() running.Traits
	// Start applies the platform's rules to a job. earlier says how the jobs before it ended.
	Start(job *pipeline.Job, matrix *eval.Object, earlier eval.Status) running.Start
	// TakesFrom reports whether a job reads outputs or artifacts that an earlier one makes.
	TakesFrom(job, earlier *pipeline.Job) bool
	// SetUp runs before a job's first step. lackedImage is the image that it has to go without, if any.
	SetUp(ctx context.Context, job running.Job, definition *pipeline.Job, lackedImage string) error
	// Finish returns what to do after its last step, or nil.
	Finish(definition *pipeline.Job) func(context.Context, running.Job) error
}

func (w *Workspace) platformOf(job *pipeline.Job) platform {
	if job.Workflow.Platform != pipeline.GitLab {
		return gitHub{}
	}
	return gitlab.Project{
		Files: w.Files, Repository: w.Repository, Dir: w.Dir(),
		Commit: w.Tree.Commit, Branch: w.Trigger.Branch, BaseBranch: w.base.branch,
	}
}

// gitHub adds little to the core.
type gitHub struct{}

func (gitHub) Traits() running.Traits { return running.Traits{} }

func (gitHub) Start(*pipeline.Job, *eval.Object, eval.Status) running.Start { return running.Start{} }

func (gitHub) SetUp(context.Context, running.Job, *pipeline.Job, string) error { return nil }

func (gitHub) Finish(*pipeline.Job) func(context.Context, running.Job) error { return nil }

func (gitHub) TakesFrom(job, earlier *pipeline.Job) bool {
	mayHaveOutputs := earlier.Outputs != nil || earlier.Uses != nil
	takesOutputs := mayHaveOutputs && readsOutputs(job)
	takesArtifacts := mayUse(job, "actions/download-artifact") && mayUse(earlier, "actions/upload-artifact")
	takesCaches := mayUse(job, "actions/cache", "actions/cache/restore") && mayUse(earlier, "actions/cache", "actions/cache/save")
	return takesOutputs || takesArtifacts || takesCaches
}

func readsOutputs(job *pipeline.Job) (reads bool) {
	job.Node.Walk(func(node *pipeline.Node) {
		if text := strings.ToLower(node.Text()); strings.Contains(text, "needs") && strings.Contains(text, "outputs") {
			reads = true
		}
	})
	return reads
}

// mayUse does not look into local actions and called workflows, and takes them to use anything.
func mayUse(job *pipeline.Job, actions ...string) bool {
	return job.Uses != nil || slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool {
		isLocal := step.Uses != nil && step.Uses.Kind != pipeline.Remote
		return isLocal || usesOneOf(step.Uses, actions)
	})
}
