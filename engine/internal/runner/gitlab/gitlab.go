// Package gitlab is what the runner needs to know of GitLab CI: which jobs start,
// with what variables, and what happens around their scripts.
package gitlab

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// Project is the code that a pipeline runs on.
type Project struct {
	Files fs.FS
	// Dir is its folder inside a sandbox.
	Repository, Dir            string
	Commit, Branch, BaseBranch string
}

// Traits are GitLab's.
func (Project) Traits() running.Traits {
	return running.Traits{PipeFail: true, NoActionsEnv: true, ImageIsOptional: true, SkippedJobsPass: true}
}

// Start tries the pipeline of a push, then that of a merge request.
func (p Project) Start(job *pipeline.Job, matrix *eval.Object, earlier eval.Status) running.Start {
	if len(job.Steps) == 0 {
		return running.Start{SkipReason: "it starts another pipeline"}
	}
	for _, source := range []string{"push", "merge_request_event"} {
		variables, created := p.pipelineVariables(job, source)
		if !created {
			continue
		}
		variables = withVariables(variables.With(matrix), job.Env)
		rule := p.ruleFor(job, variables)
		when := cmp.Or(rule.Get("when").Text(), job.Node.Get("when").Text(), "on_success")
		if rule == nil || when == "never" || when == "manual" {
			continue
		}
		if when == "on_failure" && !earlier.Failure {
			return running.Start{SkipReason: "no earlier job failed"}
		}
		start := running.Start{
			Regardless: when == "always" || when == "on_failure",
			MayFail:    rule.Get("allow_failure").IsTrue(),
			Variables:  withVariables(variables, rule.Get("variables")),
		}
		if job.Container != nil {
			start.Image = expand(job.Container.Image.Text(), lookupIn(start.Variables))
		}
		return start
	}
	return running.Start{SkipReason: "its rules do not start it for a push or a merge request"}
}

// pipelineVariables also reports whether the workflow's rules create a pipeline for this source at all.
func (p Project) pipelineVariables(job *pipeline.Job, source string) (variables *eval.Object, created bool) {
	variables = withVariables(p.predefined(job, source), job.Workflow.Env)
	rules := job.Workflow.Root.Get("workflow", "rules")
	if rules == nil {
		return variables, true
	}
	rule := p.firstRule(rules, variables)
	return withVariables(variables, rule.Get("variables")), rule != nil && rule.Get("when").Text() != "never"
}

// ruleFor returns the rule that adds a job to the pipeline, or nil. A job with no rules is its own.
func (p Project) ruleFor(job *pipeline.Job, variables *eval.Object) *pipeline.Node {
	if job.Rules != nil {
		return p.firstRule(job.Rules, variables)
	}
	only := job.Node.Get("only")
	included := only == nil || refsMatch(only, variables)
	if !included || refsMatch(job.Node.Get("except"), variables) {
		return nil
	}
	return job.Node
}

func (p Project) predefined(job *pipeline.Job, source string) *eval.Object {
	branch, base := p.Branch, p.BaseBranch
	variables := eval.ObjectOf(
		"GITLAB_CI", "true", "CI_PIPELINE_SOURCE", source, "CI_PIPELINE_ID", "1", "CI_JOB_ID", "1", "CI_JOB_NAME", job.ID,
		"CI_JOB_STAGE", cmp.Or(job.Node.Get("stage").Text(), "test"), "CI_JOB_TOKEN", running.SecretPrefix+"CI_JOB_TOKEN",
		"CI_PROJECT_DIR", p.Dir, "CI_PROJECT_PATH", p.Repository, "CI_PROJECT_NAME", path.Base(p.Repository),
		"CI_PROJECT_NAMESPACE", path.Dir(p.Repository), "CI_DEFAULT_BRANCH", base,
		"CI_COMMIT_SHA", p.Commit, "CI_COMMIT_SHORT_SHA", p.Commit[:8], "CI_COMMIT_MESSAGE", running.MadeUpTitle,
		"CI_COMMIT_REF_NAME", branch, "CI_COMMIT_REF_SLUG", strings.ToLower(strings.ReplaceAll(branch, "/", "-")),
	)
	if source == "push" {
		return variables.With(eval.ObjectOf("CI_COMMIT_BRANCH", branch))
	}
	return variables.With(eval.ObjectOf(
		"CI_MERGE_REQUEST_ID", "1", "CI_MERGE_REQUEST_IID", "1",
		"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", branch, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", base,
	))
}

// withVariables adds variables whose values may name earlier ones.
func withVariables(known *eval.Object, node *pipeline.Node) *eval.Object {
	known = known.With()
	for _, pair := range node.Pairs() {
		known.Set(pair.Key.Text(), expand(pair.Value.Text(), lookupIn(known)))
	}
	return known
}

// maxVariable bounds a value, since variables that repeat each other multiply.
const maxVariable = 4 << 20

// expand leaves a name that it does not know, such as PATH, for the sandbox to fill in.
func expand(text string, lookup func(name string) (string, bool)) string {
	expanded := os.Expand(text, func(name string) string {
		if value, ok := lookup(name); ok {
			return value
		}
		if name == "$" {
			return name
		}
		return "${" + name + "}"
	})
	return expanded[:min(len(expanded), maxVariable)]
}

// firstRule returns the first rule that matches. Every `changes` is taken to match.
func (p Project) firstRule(rules *pipeline.Node, variables *eval.Object) *pipeline.Node {
	exists := func(pattern string) bool {
		found, _ := doublestar.Glob(p.Files, pattern)
		return len(found) > 0
	}
	for _, rule := range rules.Items() {
		condition, files := rule.Get("if"), cmp.Or(rule.Get("exists", "paths"), rule.Get("exists"))
		holds := condition == nil || ruleHolds(condition.Text(), variables)
		hasFiles := files == nil || slices.ContainsFunc(files.Strings(), exists)
		if holds && hasFiles {
			return rule
		}
	}
	return nil
}

// refsMatch reads `only` and `except`.
func refsMatch(node *pipeline.Node, variables *eval.Object) bool {
	branch, push := variables.Text("CI_COMMIT_REF_NAME"), variables.Text("CI_PIPELINE_SOURCE") == "push"
	refMatches := func(ref string) bool {
		if !push {
			return ref == "merge_requests"
		}
		return ref == "branches" || ref == "pushes" || ref == branch || patternMatches(ref, branch)
	}
	if !node.Is(pipeline.Map) {
		return slices.ContainsFunc(node.Strings(), refMatches)
	}
	refs, conditions := node.Get("refs"), node.Get("variables")
	onRef := refs == nil || slices.ContainsFunc(refs.Strings(), refMatches)
	holds := conditions == nil || slices.ContainsFunc(conditions.Strings(), func(text string) bool { return ruleHolds(text, variables) })
	return onRef && holds
}
