package engine

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// jobInputs match the base names of scripts, manifests and test set-up.
var jobInputs = strings.Fields(`action.yml action.yaml .gitlab-ci.yml *.sh *.bash Makefile makefile GNUmakefile *.mk justfile Justfile Taskfile.y*ml
	go.mod package.json jest.config.* vitest.config.* playwright.config.* .mocharc* pyproject.toml setup.py setup.cfg tox.ini tox.toml
	noxfile.py conftest.py pytest.ini requirements*.txt Cargo.toml pom.xml build.gradle* settings.gradle* .golangci.* .pre-commit-config.yaml`)

// version matches what a version bump changes: a dotted number, or the ref of an action with its comment.
var version = regexp.MustCompile(`@(v\d[\w.-]*|[0-9a-f]{40})( +# *v?\d.*)?|\d+\.\d+(\.\d+)*(-[\w.-]+)?`)

// AffectsJobs reports whether a change to the git repository in dir touches what
// decides how its jobs run: a workflow, script, manifest or test set-up. Such a
// change deserves an attack. One that only bumps versions does not.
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
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Base(name))
		return matched
	}
	if path.Dir(name) == pipeline.WorkflowDir || repo.Included[name] != "" || slices.ContainsFunc(jobInputs, matches) {
		return true
	}
	// A script in any language counts when a step starts it.
	for _, workflow := range repo.Workflows {
		for _, job := range workflow.Jobs {
			for _, step := range job.Steps {
				if strings.Contains(step.Run.Text(), name) && (strings.Contains(name, "/") || path.Ext(name) != ".md") {
					return true
				}
			}
		}
	}
	return false
}
