package gitlab

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// cloneDepth is how much history GitLab clones by default.
const cloneDepth = 20

// SetUp does what GitLab's runner does before a job's script.
func (p Project) SetUp(ctx context.Context, job running.Job, definition *pipeline.Job, lackedImage string) error {
	if _, err := job.Checkout(ctx, running.Checkout{Dir: p.Dir, Depth: cloneDepth, Detached: true}); err != nil {
		return err
	}
	if lackedImage != "" {
		job.Caveat(fmt.Sprintf("it ran on this machine's system, as the image %s could not be had", lackedImage))
		if err := builtin.UseImage(ctx, job, lackedImage); err != nil {
			return err
		}
	}
	sources := definition.Needs
	if listed := definition.Node.Get("dependencies"); listed != nil {
		sources = listed.Strings()
	}
	for _, id := range sources {
		if !slices.Contains(job.Stored(running.Artifact), id) {
			continue
		}
		if err := job.Fetch(ctx, running.Item{Kind: running.Artifact, Name: id}, p.Dir); err != nil {
			return err
		}
		for _, file := range dotenvReports(definition.Workflow.Job(id)) {
			readDotenv(ctx, job, file)
		}
	}
	return nil
}

func dotenvReports(job *pipeline.Job) []string {
	return job.Artifacts.Get("reports", "dotenv").Strings()
}

func readDotenv(ctx context.Context, job running.Job, file string) {
	data, _ := job.ReadFile(ctx, file) // the job may not have written it
	lines := running.Lines(string(data))
	for _, line := range lines[:min(len(lines), maxDotenvVariables)] {
		if name, value, ok := strings.Cut(line, "="); ok && name != "" {
			job.SetEnv(name, value)
		}
	}
}

const maxDotenvVariables = 1000

func artifactPatterns(job *pipeline.Job) []string {
	return append(job.Artifacts.Get("paths").Strings(), dotenvReports(job)...)
}

// TakesFrom holds for any earlier job with artifacts, since GitLab hands them on unasked.
func (Project) TakesFrom(_, earlier *pipeline.Job) bool { return len(artifactPatterns(earlier)) > 0 }

// Finish keeps a job's artifacts for the jobs after it.
func (p Project) Finish(definition *pipeline.Job) func(context.Context, running.Job) error {
	if definition.Artifacts == nil || len(definition.Dependents()) == 0 {
		return nil
	}
	return func(ctx context.Context, job running.Job) error {
		var patterns []string
		for _, pattern := range artifactPatterns(definition) {
			patterns = append(patterns, expand(pattern, job.Env))
		}
		files, _, err := job.Glob(ctx, patterns)
		files = slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, p.Dir+"/") })
		if err != nil || len(files) == 0 {
			return err
		}
		return job.Store(ctx, running.Item{Kind: running.Artifact, Name: definition.ID}, p.Dir, files)
	}
}

// lookupIn reads variables for [expand].
func lookupIn(variables *eval.Object) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, isSet := variables.Lookup(name)
		return eval.Text(value), isSet
	}
}
