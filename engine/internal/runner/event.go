package runner

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

const (
	githubAPI   = "https://api.github.com"
	actionsRoot = running.WorkRoot + "/_actions"
	eventFile   = running.TempDir + "/_github_workflow/event.json"
)

// checkEvents start the workflows that check a change.
var checkEvents = []string{"push", "pull_request", "merge_group"}

// ChecksChanges reports whether a push to a branch or a pull request starts the workflow.
func ChecksChanges(workflow *pipeline.Workflow) bool {
	return workflow.Platform == pipeline.GitLab ||
		slices.ContainsFunc(checkEvents, func(event string) bool { return listens(workflow, event) })
}

func listens(workflow *pipeline.Workflow, event string) bool {
	t := workflow.Trigger(event)
	if t == nil {
		return false
	}
	onlyForTags := len(t.Tags)+len(t.TagsIgnore) > 0 && len(t.Branches)+len(t.BranchesIgnore) == 0
	return !onlyForTags
}

// eventFor picks the trigger's event if the workflow listens to it, and else one that it does.
func (w *Workspace) eventFor(workflow *pipeline.Workflow) *pipeline.Trigger {
	for _, event := range append([]string{w.Trigger.Event}, checkEvents...) {
		if listens(workflow, event) {
			return workflow.Trigger(event)
		}
	}
	if len(workflow.Triggers) > 0 {
		return workflow.Triggers[0]
	}
	return &pipeline.Trigger{Event: "push"}
}

func (w *Workspace) baseBranch() string { return cmp.Or(w.Trigger.BaseBranch, "main") }

// Dir is the workspace folder inside a sandbox.
func (w *Workspace) Dir() string {
	name := path.Base(w.Repository)
	return path.Join(running.WorkRoot, name, name)
}

// topContexts are what every job of a workflow that was not called by another sees.
func (w *Workspace) topContexts(workflow *pipeline.Workflow, event string) *eval.Object {
	trigger := cmp.Or(workflow.Trigger(event), w.eventFor(workflow))
	inputs := inputsOf(trigger.Inputs, nil, &expander{})
	return eval.ObjectOf(
		"github", w.githubContext(workflow, trigger, inputs),
		"inputs", inputs,
		"vars", &eval.Object{},
		"secrets", eval.Func(func(name string) any { return running.SecretPrefix + strings.ToUpper(name) }),
	)
}

func (w *Workspace) githubContext(workflow *pipeline.Workflow, trigger *pipeline.Trigger, inputs *eval.Object) *eval.Object {
	owner, _, _ := strings.Cut(w.Repository, "/")
	branch, base := w.Trigger.Branch, cmp.Or(w.Trigger.BaseBranch, "main")
	user := eval.ObjectOf("login", "pipeproof", "type", "User")
	repository := eval.ObjectOf(
		"full_name", w.Repository, "name", path.Base(w.Repository), "owner", eval.ObjectOf("login", owner),
		"default_branch", base, "fork", false, "private", false, "html_url", running.GitHubURL+"/"+w.Repository,
	)
	event := eval.ObjectOf("repository", repository, "sender", user)
	ref, refName, headRef, baseRef := "refs/heads/"+branch, branch, "", ""
	commit, baseCommit := w.Tree.Commit, cmp.Or(w.Trigger.BaseCommit, w.Tree.Commit)
	switch trigger.Event {
	case "pull_request", "pull_request_target":
		number := max(w.Trigger.Number, 1)
		refName, headRef, baseRef = fmt.Sprintf("%d/merge", number), branch, base
		ref = "refs/pull/" + refName
		event = event.With(eval.ObjectOf("action", "synchronize", "number", float64(number), "pull_request", eval.ObjectOf(
			"number", float64(number), "title", "A change", "body", "", "state", "open", "draft", false, "merged", false,
			"user", user, "labels", []any{}, "author_association", "MEMBER", "commits", 1.0,
			"head", eval.ObjectOf("ref", branch, "sha", commit, "repo", repository),
			"base", eval.ObjectOf("ref", base, "sha", baseCommit, "repo", repository),
		)))
	case "merge_group":
		event.Set("merge_group", eval.ObjectOf("head_sha", commit, "head_ref", ref, "base_sha", baseCommit, "base_ref", "refs/heads/"+base))
	case "push":
		refName = pushedBranch(trigger, branch)
		ref = "refs/heads/" + refName
		head := eval.ObjectOf("id", commit, "message", "A change", "author", eval.ObjectOf("name", "pipeproof"))
		event = event.With(eval.ObjectOf("ref", ref, "before", baseCommit, "after", commit, "head_commit", head, "commits", []any{head}))
	default:
		event.Set("inputs", inputs)
	}
	return eval.ObjectOf(
		"event_name", trigger.Event, "event", event, "event_path", eventFile,
		"sha", commit, "ref", ref, "ref_name", refName, "ref_type", "branch", "ref_protected", false,
		"head_ref", headRef, "base_ref", baseRef,
		"repository", w.Repository, "repository_owner", owner, "workspace", w.Dir(),
		"workflow", cmp.Or(workflow.Name.Text(), workflow.File.Path),
		"workflow_ref", w.Repository+"/"+workflow.File.Path+"@"+ref, "workflow_sha", commit,
		"actor", "pipeproof", "triggering_actor", "pipeproof",
		"run_id", "1", "run_number", "1", "run_attempt", "1", "retention_days", "90",
		"server_url", running.GitHubURL, "api_url", githubAPI, "graphql_url", githubAPI+"/graphql",
		"token", running.SecretPrefix+"GITHUB_TOKEN",
	)
}

// pushedBranch keeps the branch unless the workflow would never see a push to it.
func pushedBranch(trigger *pipeline.Trigger, branch string) string {
	matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, branch) }
	literal := slices.IndexFunc(trigger.Branches, func(pattern string) bool { return !strings.ContainsAny(pattern, "*?[!+") })
	if slices.ContainsFunc(trigger.Branches, matches) || literal < 0 {
		return branch
	}
	return trigger.Branches[literal]
}

// inputsOf gives each declared input of a workflow its given value, else its
// default, as its declared type.
func inputsOf(declared []*pipeline.Input, given *eval.Object, x *expander) *eval.Object {
	inputs := &eval.Object{}
	for _, input := range declared {
		value, ok := given.Lookup(input.Name)
		if !ok {
			if value = x.value(input.Default); value == nil && len(input.Options) > 0 {
				value = input.Options[0]
			}
		}
		switch input.Type {
		case "boolean":
			inputs.Set(input.Name, strings.EqualFold(eval.Text(value), "true"))
		case "number":
			inputs.Set(input.Name, eval.Number(value))
		default:
			inputs.Set(input.Name, eval.Text(value))
		}
	}
	return inputs
}
