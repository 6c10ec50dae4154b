package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

var (
	// actionVersion matches the ref of an action with its comment, and version also a dotted number.
	actionVersion = regexp.MustCompile(`@(v\d[\w.-]*|[0-9a-f]{40})( +# *v?\d.*)?`)
	version       = regexp.MustCompile(actionVersion.String() + `|\d+\.\d+(\.\d+)*(-[\w.-]+)?`)
	// choosesByLeg matches a workflow in which a matrix's version may decide what runs.
	choosesByLeg = regexp.MustCompile(`(if|continue-on-error):.*matrix\.|exclude:`)
)

// AffectsJobs reports whether a change to the git repository in dir touches what
// decides how its jobs run: a workflow, script, manifest or the settings of a
// tool. Such a change deserves an attack. One that only bumps versions does not,
// nor one to a workflow's layout, permissions or concurrency.
func AffectsJobs(ctx context.Context, dir, baseCommit, headCommit string) (bool, error) {
	return AffectsSeenJobs(ctx, dir, baseCommit, headCommit, nil)
}

// AffectsSeenJobs is [AffectsJobs] for a pipeline that has been attacked before. What its jobs
// were seen to read then counts for more than a file's name. With a nil attack, only names count.
func AffectsSeenJobs(ctx context.Context, dir, baseCommit, headCommit string, attack *record.Run) (bool, error) {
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
	old, repo := pipeline.Load(trees[0]), pipeline.Load(trees[1])
	for _, name := range changed {
		if !isJobInput(repo, name) && !wasSeenToSteer(attack, name) {
			continue
		}
		before, errBefore := pipeline.ReadFile(trees[0], name)
		after, errAfter := pipeline.ReadFile(trees[1], name)
		if errBefore == nil && isUnusedScript(attack, name) {
			continue
		}
		harmless := version
		if ecosystem.IsPipeline(name) && choosesByLeg.Match(after) {
			harmless = actionVersion
		}
		if was, is := whatRuns(old, name), whatRuns(repo, name); was != nil && is != nil {
			before, after = was, is
		}
		if errBefore != nil || errAfter != nil || !bytes.Equal(harmless.ReplaceAll(before, nil), harmless.ReplaceAll(after, nil)) {
			return true, nil
		}
	}
	return false, nil
}

// whatRuns writes a GitHub workflow without its layout, and without the settings that only the audit judges.
// It returns nil for any other file, and for one with a comment that may hide a proved finding.
func whatRuns(repo *pipeline.Repository, name string) []byte {
	i := slices.IndexFunc(repo.Workflows, func(w *pipeline.Workflow) bool { return w.File.Path == name && w.Platform == pipeline.GitHub })
	if i < 0 || strings.Contains(repo.Workflows[i].File.Text, "ignore[") {
		return nil
	}
	asMap := func(value any) map[string]any {
		mapping, _ := value.(map[string]any) // anything else has nothing to delete
		return mapping
	}
	workflow := asMap(repo.Workflows[i].Root.Any())
	for _, scope := range append(slices.Collect(maps.Values(asMap(workflow["jobs"]))), workflow) {
		delete(asMap(scope), "permissions")
		delete(asMap(scope), "concurrency")
		steps, _ := asMap(scope)["steps"].([]any)
		for _, step := range steps {
			inputs := asMap(asMap(step)["with"])
			if delete(inputs, "persist-credentials"); len(inputs) == 0 {
				delete(asMap(step), "with")
			}
		}
	}
	text, _ := json.MarshalIndent(workflow, "", " ") // with an error it is nil, and the file's own text is compared
	// A version's comment ends with its line, so a script keeps its lines.
	return bytes.ReplaceAll(text, []byte(`\n`), []byte("\n"))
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

// listsOrSettings are the extensions of files that can tell a job what to do.
const listsOrSettings ecosystem.Words = ".txt .lst .list .cfg .conf .ini .toml .json .yml .yaml .xml .env .properties"

// wasSeenToSteer holds for a script that a job ran, and for a list or settings that a job with tests read.
func wasSeenToSteer(attack *record.Run, name string) bool {
	if attack == nil {
		return false
	}
	hasFittingName := path.Ext(name) == "" || listsOrSettings.Has(path.Ext(name))
	maySteer := hasFittingName && !ecosystem.HoldsExpectations(name) && !ecosystem.ListsDependencies(name)
	return slices.ContainsFunc(attack.Jobs, func(job record.Job) bool {
		return slices.Contains(job.Scripts, name) || maySteer && len(job.Tests) > 0 && slices.Contains(job.Read, name)
	})
}

// isUnusedScript holds for a script that no job opened, where all that they opened is known.
func isUnusedScript(attack *record.Run, name string) bool {
	if attack == nil || attack.Score == nil || attack.Score.Partial || !ecosystem.IsScript(name) || strings.HasPrefix(name, ".github/") {
		return false
	}
	// Of the legs that share their inputs, one lists the files for all.
	listed := map[string]bool{}
	for _, job := range attack.Jobs {
		if slices.Contains(job.Read, name) {
			return false
		}
		listed[job.Inputs] = listed[job.Inputs] || len(job.Read) > 0
	}
	return len(listed) > 0 && !slices.ContainsFunc(attack.Jobs, func(job record.Job) bool { return len(job.Steps) > 0 && !listed[job.Inputs] })
}
