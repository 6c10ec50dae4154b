package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// listensToChanges reports whether a push to a branch or a pull request starts the workflow.
func listensToChanges(workflow *pipeline.Workflow) bool {
	return workflow.Platform == pipeline.GitLab ||
		slices.ContainsFunc(checkEvents, func(event string) bool { return listens(workflow, event) })
}

// ChecksChanges reports whether a request for an event, which may be empty, is about a push or a pull request.
func ChecksChanges(event string) bool { return event == "" || slices.Contains(checkEvents, event) }

// Starts reports whether a request for an event runs the workflow. For no event, or
// one that checks a change, those are all the workflows that check changes.
func Starts(event string, workflow *pipeline.Workflow) bool {
	if ChecksChanges(event) {
		return listensToChanges(workflow)
	}
	return workflow.Trigger(event) != nil
}

func listens(workflow *pipeline.Workflow, event string) bool {
	t := workflow.Trigger(event)
	return t != nil && !t.OnlyForTags()
}

// eventFor picks the trigger's event if the workflow listens to it, and else one that it does.
func (w *Workspace) eventFor(workflow *pipeline.Workflow) *pipeline.Trigger {
	if asked := workflow.Trigger(w.Trigger.Event); asked != nil && w.Trigger.Event != "push" {
		return asked
	}
	for _, event := range checkEvents {
		if listens(workflow, event) {
			return workflow.Trigger(event)
		}
	}
	if len(workflow.Triggers) > 0 {
		return workflow.Triggers[0]
	}
	return &pipeline.Trigger{Event: "push"}
}

// Dir is the workspace folder inside a sandbox.
func (w *Workspace) Dir() string {
	name := path.Base(w.Repository)
	return path.Join(running.WorkRoot, name, name)
}

// findBase settles the branches and the base commit that the trigger leaves open.
func (w *Workspace) findBase(ctx context.Context) error {
	usual, err := w.Tree.DefaultBranch(ctx)
	if err != nil {
		return err
	}
	branches, err := w.Tree.Branches(ctx)
	if err != nil {
		return err
	}
	w.base.branch = cmp.Or(w.Trigger.BaseBranch, usual, "main")
	w.base.isGuess = cmp.Or(w.Trigger.BaseBranch, usual) == ""
	w.Trigger.Branch = cmp.Or(w.Trigger.Branch, w.Tree.Branch, w.base.branch)
	w.base.commit = w.Trigger.BaseCommit
	if w.base.commit == "" && w.Trigger.Branch != w.base.branch {
		w.base.commit = branches[w.base.branch]
	}
	// On the base branch itself, the change is the last commit. A first commit has no parent.
	if w.base.commit == "" {
		parent, _ := w.Tree.Git().Resolve(ctx, w.Tree.Commit+"^")
		w.base.commit = cmp.Or(parent, w.Tree.Commit)
	}
	return nil
}

// BaseBranch returns the branch that a pull request would merge into. That is a guess if git knows no default branch.
func (w *Workspace) BaseBranch() (name string, isGuess bool) { return w.base.branch, w.base.isGuess }

func (w *Workspace) pullNumber() int { return max(w.Trigger.Number, 1) }

func readEvent(data []byte) (*eval.Object, error) {
	if len(data) == 0 {
		return nil, nil
	}
	value, err := eval.FromJSON(string(data))
	if object, ok := value.(*eval.Object); ok {
		return object, nil
	}
	return nil, cmp.Or(err, errors.New("the event must be a JSON object"))
}

// newEvent starts with what is known of an event: the settings' fields, with the real event's over them.
func (w *Workspace) newEvent(name string) *event {
	isMeant := func(named string) bool { return named == "" || named == name }
	e := &event{}
	if isMeant(w.Settings.Event.Name) {
		for _, path := range slices.Sorted(maps.Keys(w.Settings.Event.Fields)) {
			e.given = merged(e.given, fieldAt(path, w.Settings.Event.Fields[path]))
		}
	}
	if isMeant(w.Trigger.Event) {
		e.sent = w.realEvent
	}
	e.given = merged(e.given, e.sent)
	return e
}

// fieldAt builds an object with one value at a dotted path. Text that is JSON, such as true or 3, stands for that value.
func fieldAt(path, text string) *eval.Object {
	value, err := eval.FromJSON(text)
	if err != nil || strings.HasPrefix(path, "inputs.") {
		value = text
	}
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		value = eval.ObjectOf(key, value)
	}
	return value.(*eval.Object)
}

// merged lays one object over another, at every depth.
func merged(under, over *eval.Object) *eval.Object {
	all := under.With()
	for key, value := range over.All {
		inner, isObject := value.(*eval.Object)
		if old, wasObject := all.Get(key).(*eval.Object); isObject && wasObject {
			value = merged(old, inner)
		}
		all.Set(key, value)
	}
	return all
}

// topContexts are what every job of a workflow that was not called by another sees.
func (w *Workspace) topContexts(workflow *pipeline.Workflow, plan Plan) (*eval.Object, *event) {
	trigger := cmp.Or(workflow.Trigger(plan.Event), w.eventFor(workflow))
	e := w.newEvent(trigger.Event)
	givenInputs, _ := e.given.Get("inputs").(*eval.Object)
	inputs := inputsOf(trigger.Inputs, givenInputs, &expander{})
	github := w.githubContext(workflow, trigger, cmp.Or(plan.Branch, w.Trigger.Branch), inputs, e)
	vars := &eval.Object{}
	for _, name := range slices.Sorted(maps.Keys(w.Settings.Vars)) {
		vars.Set(strings.ToUpper(name), w.Settings.Vars[name])
	}
	return eval.ObjectOf("github", github, "inputs", inputs, "vars", vars, "secrets", eval.Func(w.secret)), e
}

func (w *Workspace) secret(name string) any {
	for given, value := range w.Settings.Secrets {
		if strings.EqualFold(given, name) {
			return value
		}
	}
	return running.SecretPrefix + strings.ToUpper(name)
}

// githubContext also fills in the event's payload.
func (w *Workspace) githubContext(workflow *pipeline.Workflow, trigger *pipeline.Trigger, branch string, inputs *eval.Object, e *event) *eval.Object {
	owner, _, _ := strings.Cut(w.Repository, "/")
	base, commit := w.base.branch, w.Tree.Commit
	user := eval.ObjectOf("login", "pipeproof", "type", "User")
	// Whether it is private is not known. Told that it is public, Yarn would check a pull request's
	// lockfile against the registry, and fail on a mirror that spells a package's metadata otherwise.
	repository := eval.ObjectOf(
		"full_name", w.Repository, "name", path.Base(w.Repository), "owner", eval.ObjectOf("login", owner),
		"default_branch", base, "fork", false, "html_url", running.GitHubURL+"/"+w.Repository,
		"clone_url", running.GitHubURL+"/"+w.Repository+".git",
	)
	payload := eval.ObjectOf("repository", repository, "sender", user)
	ref, refName, headRef, baseRef := "refs/heads/"+branch, branch, "", ""
	e.isModelled = true
	switch trigger.Event {
	case "pull_request", "pull_request_target":
		number := float64(w.pullNumber())
		refName, headRef, baseRef = fmt.Sprintf("%d/merge", w.pullNumber()), branch, base
		ref = "refs/pull/" + refName
		payload = payload.With(eval.ObjectOf("action", "synchronize", "number", number, "pull_request", eval.ObjectOf(
			"number", number, "title", running.MadeUpTitle, "body", "", "state", "open", "draft", false, "merged", false,
			"user", user, "labels", []any{}, "author_association", "MEMBER", "commits", 1.0,
			"head", eval.ObjectOf("ref", branch, "sha", commit, "repo", repository),
			"base", eval.ObjectOf("ref", base, "sha", w.base.commit, "repo", repository),
		)))
	case "merge_group":
		payload.Set("merge_group", eval.ObjectOf("head_sha", commit, "head_ref", ref, "base_sha", w.base.commit, "base_ref", "refs/heads/"+base))
	case "push":
		refName = pushedBranch(trigger, branch)
		ref = "refs/heads/" + refName
		head := eval.ObjectOf("id", commit, "message", running.MadeUpTitle, "author", eval.ObjectOf("name", "pipeproof"))
		payload = payload.With(eval.ObjectOf("ref", ref, "before", w.base.commit, "after", commit, "head_commit", head, "commits", []any{head}))
	case "workflow_dispatch", "workflow_call", "schedule":
	default:
		e.isModelled = false
	}
	e.payload = merged(payload, e.given)
	if inputs.Len() > 0 {
		// Only the inputs context keeps their types.
		texts := &eval.Object{}
		for name, value := range inputs.All {
			texts.Set(name, eval.Text(value))
		}
		e.payload.Set("inputs", texts)
	}
	actor := lookUp(e.payload, "sender.login")
	return eval.ObjectOf(
		"event_name", trigger.Event, "event", e.payload, "event_path", eventFile,
		"sha", commit, "ref", ref, "ref_name", refName, "ref_type", "branch", "ref_protected", false,
		"head_ref", headRef, "base_ref", baseRef,
		"repository", w.Repository, "repository_owner", owner, "workspace", w.Dir(),
		"workflow", cmp.Or(workflow.Name.Text(), workflow.File.Path),
		"workflow_ref", w.Repository+"/"+workflow.File.Path+"@"+ref, "workflow_sha", commit,
		"actor", actor, "triggering_actor", actor,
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
