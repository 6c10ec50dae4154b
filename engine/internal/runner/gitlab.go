package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// gitLabDepth is how much history GitLab clones by default.
const gitLabDepth = 20

// A gitLabStart is how GitLab would start a job.
type gitLabStart struct {
	variables *eval.Object
	// when is on_success, on_failure or always. It is empty for a job that is not started.
	when    string
	mayFail bool
}

// gitLabStartOf tries the pipeline of a push, then that of a merge request.
func (w *Workspace) gitLabStartOf(job *pipeline.Job, matrix *eval.Object) gitLabStart {
	for _, source := range []string{"push", "merge_request_event"} {
		workflow := job.Workflow
		variables := withVariables(w.predefined(job, source), workflow.Env)
		if rules := workflow.Root.Get("workflow", "rules"); rules != nil {
			rule := w.firstRule(rules, variables)
			if rule == nil || rule.Get("when").Text() == "never" {
				continue
			}
			variables = withVariables(variables, rule.Get("variables"))
		}
		variables = withVariables(variables.With(matrix), job.Env)
		rule := job.Node
		if job.Rules != nil {
			rule = w.firstRule(job.Rules, variables)
		} else if only := job.Node.Get("only"); only != nil && !refsMatch(only, variables) || refsMatch(job.Node.Get("except"), variables) {
			continue
		}
		when := cmp.Or(rule.Get("when").Text(), job.Node.Get("when").Text(), "on_success")
		if rule != nil && when != "never" && when != "manual" {
			return gitLabStart{withVariables(variables, rule.Get("variables")), when, rule.Get("allow_failure").IsTrue()}
		}
	}
	return gitLabStart{}
}

func (w *Workspace) predefined(job *pipeline.Job, source string) *eval.Object {
	branch, base := w.Trigger.Branch, cmp.Or(w.Trigger.BaseBranch, "main")
	variables := eval.ObjectOf(
		"GITLAB_CI", "true", "CI_PIPELINE_SOURCE", source, "CI_PIPELINE_ID", "1", "CI_JOB_ID", "1", "CI_JOB_NAME", job.ID,
		"CI_JOB_STAGE", cmp.Or(job.Node.Get("stage").Text(), "test"), "CI_JOB_TOKEN", placeholderPrefix+"CI_JOB_TOKEN",
		"CI_PROJECT_DIR", w.Dir(), "CI_PROJECT_PATH", w.Repository, "CI_PROJECT_NAME", path.Base(w.Repository),
		"CI_PROJECT_NAMESPACE", path.Dir(w.Repository), "CI_DEFAULT_BRANCH", base,
		"CI_COMMIT_SHA", w.Tree.Commit, "CI_COMMIT_SHORT_SHA", w.Tree.Commit[:8], "CI_COMMIT_MESSAGE", "A change",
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
		known.Set(pair.Key.Text(), expandVariables(pair.Value.Text(), known))
	}
	return known
}

// expandVariables leaves a name that it does not know, such as PATH, for the sandbox to fill in.
func expandVariables(text string, known *eval.Object) string {
	expanded := os.Expand(text, func(name string) string {
		if value, ok := known.Lookup(name); ok {
			return eval.Text(value)
		}
		if name == "$" {
			return name
		}
		return "${" + name + "}"
	})
	return expanded[:min(len(expanded), maxCommandFile)]
}

// firstRule returns the first rule that matches. Every `changes` is taken to match.
func (w *Workspace) firstRule(rules *pipeline.Node, variables *eval.Object) *pipeline.Node {
	exists := func(pattern string) bool {
		found, _ := doublestar.Glob(w.Files, pattern)
		return len(found) > 0
	}
	for _, rule := range rules.Items() {
		condition, files := rule.Get("if"), cmp.Or(rule.Get("exists", "paths"), rule.Get("exists"))
		if (condition == nil || ruleHolds(condition.Text(), variables)) && (files == nil || slices.ContainsFunc(files.Strings(), exists)) {
			return rule
		}
	}
	return nil
}

// refsMatch reads `only` and `except`.
func refsMatch(node *pipeline.Node, variables *eval.Object) bool {
	branch, push := variables.Text("CI_COMMIT_REF_NAME"), variables.Text("CI_PIPELINE_SOURCE") == "push"
	refMatches := func(ref string) bool {
		return ref == "merge_requests" && !push || push && (ref == "branches" || ref == "pushes" || ref == branch || patternMatches(ref, branch))
	}
	if !node.Is(pipeline.Map) {
		return slices.ContainsFunc(node.Strings(), refMatches)
	}
	refs, conditions := node.Get("refs"), node.Get("variables")
	return (refs == nil || slices.ContainsFunc(refs.Strings(), refMatches)) &&
		(conditions == nil || slices.ContainsFunc(conditions.Strings(), func(text string) bool { return ruleHolds(text, variables) }))
}

// officialImage matches the images whose one toolchain can be had without a container.
var officialImage = lazy.Regexp(`(?:^|/)(golang|python|node|rust|eclipse-temurin|openjdk|maven)(?::(\d+(?:\.\d+)*)?(?:.*(?:temurin|jdk)-(\d+))?.*)?$`)

var imageTools = map[string]toolchain.Tool{
	"golang": toolchain.Go, "python": toolchain.Python, "node": toolchain.Node, "rust": toolchain.Rust,
	"eclipse-temurin": toolchain.Java, "openjdk": toolchain.Java, "maven": toolchain.Java,
}

// setUpGitLab does what GitLab's runner does before a job's script.
func (j *jobRun) setUpGitLab(ctx context.Context) error {
	w, job := j.workspace, j.leg.Job
	if err := j.placeCommit(ctx, w.Dir(), cmp.Or(j.options.Tree, w.Tree).Commit, "", gitLabDepth); err != nil {
		return err
	}
	if err := j.standInForImage(ctx); err != nil {
		return err
	}
	sources := job.Needs
	if listed := job.Node.Get("dependencies"); listed != nil {
		sources = listed.Strings()
	}
	for _, id := range sources {
		if key := (shelfKey{name: id}); j.visible()[key].file != "" {
			if err := j.fetch(ctx, key, w.Dir()); err != nil {
				return err
			}
		}
		for _, file := range job.Workflow.Job(id).Artifacts.Get("reports", "dotenv").Strings() {
			data, _ := j.ReadFile(ctx, file) // the job may not have run
			values, _ := parseAssignments(string(data))
			j.env = j.env.With(values)
		}
	}
	if job.Artifacts != nil {
		j.posts = append(j.posts, post{name: "artifacts", run: keepGitLabArtifacts})
	}
	return nil
}

func (j *jobRun) standInForImage(ctx context.Context) error {
	if j.lackedImage == "" {
		return nil
	}
	j.doubt(fmt.Sprintf("it ran on this machine's system, as the image %s needs Docker", j.lackedImage))
	match := officialImage().FindStringSubmatch(j.lackedImage)
	if match == nil {
		return nil
	}
	tool, version := imageTools[match[1]], match[2]
	if match[1] == "maven" {
		version = match[3]
	}
	if tool == toolchain.Rust {
		return j.provideRust(ctx, "default", cmp.Or(version, "stable"))
	}
	_, err := j.use(ctx, tool, cmp.Or(version, j.hostVersion(tool)))
	return err
}

func keepGitLabArtifacts(ctx context.Context, j *jobRun) error {
	artifacts := j.leg.Job.Artifacts
	var patterns []string
	for _, pattern := range append(artifacts.Get("paths").Strings(), artifacts.Get("reports", "dotenv").Strings()...) {
		patterns = append(patterns, expandVariables(pattern, j.env))
	}
	files, _, err := j.glob(ctx, patterns)
	files = slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, j.workspace.Dir()+"/") })
	if err != nil || len(files) == 0 || len(j.leg.Job.Dependents()) == 0 {
		return err
	}
	return j.store(ctx, shelfKey{name: j.leg.Job.ID}, j.workspace.Dir(), files)
}
