package engine

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// version matches what a version bump changes: a dotted number, or the ref of an action with its comment.
var version = regexp.MustCompile(`@(v\d[\w.-]*|[0-9a-f]{40})( +# *v?\d.*)?|\d+\.\d+(\.\d+)*(-[\w.-]+)?`)

// AffectsJobs reports whether a change to the git repository in dir touches what
// decides how its jobs run: a workflow, script, manifest or the settings of a
// tool. Such a change deserves an attack. One that only bumps versions does not.
func AffectsJobs(ctx context.Context, dir, baseCommit, headCommit string) (bool, error) {
	git := hostgit.Repo{Dir: dir}
	changed, err := git.ChangedFiles(ctx, baseCommit, headCommit)
	if err != nil {
		return false, err
	}
	var trees [2]*hostgit.Tree
	for i, commit := range []string{baseCommit, headCommit} {
		if trees[i], err = git.Tree(ctx, commit); err != nil {
			return false, err
		}
		defer trees[i].Close()
	}
	repo := pipeline.Load(trees[1])
	for _, name := range changed {
		if !isJobInput(repo, name) {
			continue
		}
		before, errBefore := pipeline.ReadFile(trees[0], name)
		after, errAfter := pipeline.ReadFile(trees[1], name)
		if errBefore != nil || errAfter != nil || !bytes.Equal(version.ReplaceAll(before, nil), version.ReplaceAll(after, nil)) {
			return true, nil
		}
	}
	return false, nil
}

func isJobInput(repo *pipeline.Repository, name string) bool {
	if ecosystem.DecidesChecks(name) || repo.Included[name] != "" {
		return true
	}
	// A step that names the README, say, does not run it.
	if ecosystem.IsProse(name) && !strings.Contains(name, "/") {
		return false
	}
	// A script in any language counts when a step starts it.
	for _, workflow := range repo.Workflows {
		for _, job := range workflow.Jobs {
			for _, step := range job.Steps {
				if strings.Contains(step.Run.Text(), name) {
					return true
				}
			}
		}
	}
	return false
}
