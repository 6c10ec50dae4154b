package flow

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

const (
	// maxCallDepth is how deeply GitHub lets actions and workflows call each other.
	maxCallDepth = 10
	// MaxSteps caps the steps that one workflow may expand to through its calls.
	MaxSteps = 20_000
	// A long script counts as several steps.
	scriptBytesPerStep = 256
)

// Remote reads actions and workflows from other repositories. It returns nil for what it cannot read.
type Remote interface {
	Action(uses *pipeline.Uses) *pipeline.Action
	Workflow(uses *pipeline.Uses) *pipeline.Workflow
}

// Analyzer follows values through one repository. It is safe for concurrent use.
type Analyzer struct {
	repo      *pipeline.Repository
	remote    Remote
	actions   map[string]*pipeline.Action
	workflows map[string]*pipeline.Workflow
	// called holds the workflow files and action folders that something in the repository calls.
	called  map[string]bool
	scripts sync.Map
}

// NewAnalyzer prepares a repository. With a nil remote, other repositories are not followed.
func NewAnalyzer(repo *pipeline.Repository, remote Remote) *Analyzer {
	a := &Analyzer{
		repo: repo, remote: remote, called: map[string]bool{},
		actions: map[string]*pipeline.Action{}, workflows: map[string]*pipeline.Workflow{},
	}
	note := func(uses *pipeline.Uses) {
		if uses != nil && slices.Contains([]pipeline.UsesKind{pipeline.Local, pipeline.Self}, uses.Kind) {
			a.called[path.Clean(uses.Path)] = true
		}
	}
	for _, action := range repo.Actions {
		a.actions[action.Dir()] = action
	}
	for _, w := range repo.Workflows {
		a.workflows[w.File.Path] = w
		for _, job := range w.Jobs {
			note(job.Uses)
			for _, step := range job.Steps {
				note(step.Uses)
			}
		}
	}
	return a
}

// Job is a job as one chain of callers runs it.
type Job struct {
	*pipeline.Job
	// Caller is the job that calls this one's workflow, if any.
	Caller *Job
	// Via is the repository's own reference that led here, when the job lives in another.
	Via *pipeline.Uses
	// Standalone marks the made-up job that holds an action whose callers are not known.
	Standalone bool
	// Revisited counts the steps that rules have looked at on behalf of another step.
	Revisited int

	Events Events
	Scope  Scope
	// Steps holds the job's steps, each composite action followed by its own.
	Steps []*Step
	// Runners are the labels that `runs-on` may have.
	Runners []string
	// Token is the `permissions` in force, and nil for the repository's default.
	Token *pipeline.Node
	// HasSecrets is set when the job is given a secret other than its own token.
	HasSecrets bool

	run     *run
	outputs values
	// passed is what gets past the last step, and on to the jobs that wait.
	passed Events
}

// WriteToken reports whether the job's token is declared to write anything.
func (j *Job) WriteToken() bool {
	return j.Token.Text() == "write-all" ||
		slices.ContainsFunc(j.Token.Pairs(), func(p pipeline.Pair) bool { return p.Value.Text() == "write" })
}

// Result is what one workflow or action expands to.
type Result struct {
	Jobs []*Job
	// Truncated is set when calls were left unfollowed at [MaxSteps].
	Truncated bool
	steps     int
}

// run is one pass through a workflow.
type run struct {
	*Analyzer
	result   *Result
	workflow *pipeline.Workflow
	events   Events
	inputs   values
	caller   *Job
	place    place
	jobs     map[string]*Job
	// branchesNamed is set when workflow_run follows only branches that are spelled out.
	branchesNamed bool
}

// place says whose file is being followed.
type place struct {
	depth int
	// via is the repository's own reference that led out of it, and home the one that names the file's repository.
	via, home *pipeline.Uses
}

// Workflow follows a workflow as its own events start it, and all that it calls.
// One that is only ever called from this repository is followed from its callers instead.
func (a *Analyzer) Workflow(w *pipeline.Workflow) *Result {
	r := &run{Analyzer: a, result: &Result{}, workflow: w, events: a.triggerEvents(w), jobs: map[string]*Job{}}
	if len(r.events) == 0 && a.called[w.File.Path] {
		return r.result
	}
	for _, trigger := range w.Triggers {
		if r.events.Has(trigger.Event) {
			r.inputs = declaredInputs(r.inputs, trigger.Inputs)
		}
	}
	r.branchesNamed = namesBranches(w.Trigger("workflow_run"))
	r.allJobs()
	return r.result
}

// Action follows an action as an unknown caller would run it. One that a workflow
// here calls is followed from there instead, unless it is the repository's own published action.
func (a *Analyzer) Action(action *pipeline.Action) *Result {
	w := &pipeline.Workflow{File: action.File}
	r := &run{Analyzer: a, result: &Result{}, workflow: w, inputs: declaredInputs(nil, action.Inputs)}
	if a.called[action.Dir()] && action.Dir() != "." {
		return r.result
	}
	job := &Job{Job: &pipeline.Job{Pos: action.Root.Pos, Workflow: w}, Standalone: true, Events: Events{{anyEvent, Open}}, run: r}
	job.Scope = r.scope(job)
	walk := &stepWalk{run: r, job: job, events: job.Events}
	walk.steps(action.Runs.Steps, job.Scope, nil, action, r.place)
	r.result.Jobs = append(r.result.Jobs, job)
	return r.result
}

func (r *run) allJobs() {
	for _, job := range r.workflow.Jobs {
		r.job(job)
	}
}

// scope is what a job's own keys, such as its matrix, can see.
func (r *run) scope(job *Job) Scope { return Scope{job: job, inputs: r.inputs} }

func (r *run) outputsOf(id string) values {
	if job := r.jobs[id]; job != nil {
		return job.outputs
	}
	return nil
}

// job follows a job once, after those that it needs.
func (r *run) job(source *pipeline.Job) *Job {
	id := strings.ToLower(source.ID)
	if job := r.jobs[id]; job != nil && job.Job == source {
		return job
	}
	job := &Job{Job: source, Caller: r.caller, Via: r.place.via, run: r, Token: cmp.Or(source.Permissions, r.workflow.Permissions)}
	r.jobs[id] = job
	job.Events = r.jobEvents(source)
	job.HasSecrets = source.Secrets != nil || readsSecret(source.Node) || readsSecret(r.workflow.Env)
	if r.caller != nil {
		job.Token = cmp.Or(job.Token, r.caller.Token)
		canGetSecrets := r.caller.HasSecrets || source.Environment != nil
		job.HasSecrets = job.HasSecrets && canGetSecrets
	}
	scope := r.scope(job).withEnv(r.workflow.Env)
	scope.matrix = source.Strategy.Matrix
	if source.Strategy.Node.HasExpr() {
		scope.matrix = source.Strategy.Node
	}
	job.Scope = scope.withEnv(source.Env).withGitLabMatrix()
	source.RunsOn.Walk(func(n *pipeline.Node) {
		if n.IsScalar() {
			job.Runners = append(job.Runners, scope.Value(n).Texts...)
		}
	})
	r.result.Jobs = append(r.result.Jobs, job)

	walk := &stepWalk{run: r, job: job, events: job.Events}
	end := walk.steps(source.Steps, job.Scope, nil, nil, r.place)
	job.passed, job.outputs = walk.events, values{}
	for _, output := range source.Outputs.Pairs() {
		name := "needs." + source.ID + ".outputs." + output.Key.Value
		job.outputs[strings.ToLower(output.Key.Value)] = end.Value(output.Value).through(output.Key, 0, name)
	}
	r.callWorkflow(job)
	return job
}

// withGitLabMatrix adds the variables of a `parallel:matrix`.
func (s Scope) withGitLabMatrix() Scope {
	if s.job.Workflow.Platform != pipeline.GitLab {
		return s
	}
	seen := map[string]bool{}
	for _, leg := range s.matrix.Get("include").Items() {
		for _, pair := range leg.Pairs() {
			if name := pair.Key.Value; !seen[name] {
				seen[name], s.env = true, &binding{name: name, value: s.matrixValue([]string{name}), earlier: s.env}
			}
		}
	}
	return s
}

func (r *run) jobEvents(job *pipeline.Job) Events {
	if r.workflow.Platform == pipeline.GitLab {
		return r.events
	}
	condition := Condition(job.If)
	events := r.events.under(condition)
	for _, id := range job.Needs {
		if source := r.workflow.Job(id); source != nil {
			needed, dispatched := r.job(source), readsOutputsOf(condition, id)
			if !RunsAfterFailure(condition) || dispatched {
				events = events.After(needed.passed)
			}
			// A dispatcher that guards some events picks jobs in code that cannot be seen, so this may be one that it guards.
			if dispatched && slices.ContainsFunc(needed.passed, func(e Event) bool { return e.Privileged() && e.Gate == Approved }) {
				events = events.approved()
			}
		}
	}
	if job.Environment != nil {
		// Whether the environment has reviewers is not in the files, so it gets the benefit of the doubt.
		events = events.approved()
	}
	return events
}

func readsOutputsOf(condition pipeline.Expr, id string) bool {
	return slices.ContainsFunc(NamesIn(condition), func(name string) bool {
		return strings.HasPrefix(name, "needs."+strings.ToLower(id)+".outputs.")
	})
}

func readsSecret(node *pipeline.Node) bool {
	found := false
	node.Walk(func(n *pipeline.Node) {
		if !found && n.HasExpr() && strings.Contains(n.Value, "secrets") {
			found = slices.ContainsFunc(Names(n), func(name string) bool {
				isStoredSecret := strings.HasPrefix(name, "secrets.") && name != "secrets.github_token"
				return name == "secrets" || isStoredSecret
			})
		}
	})
	return found
}

func (r *run) callWorkflow(job *Job) {
	if job.Uses == nil || !r.mayCall(r.place) {
		return
	}
	var callee *pipeline.Workflow
	target, inside := r.place.enter(job.Uses, true)
	if target == nil {
		callee = r.workflows[job.Uses.Path]
	} else if r.remote != nil {
		callee = r.remote.Workflow(target)
	}
	if callee == nil {
		return
	}
	trigger := cmp.Or(callee.Trigger("workflow_call"), &pipeline.Trigger{})
	inner := &run{
		Analyzer: r.Analyzer, result: r.result, workflow: callee, events: job.Events, caller: job, place: inside,
		inputs: job.Scope.bind(trigger.Inputs, job.With), jobs: map[string]*Job{}, branchesNamed: r.branchesNamed,
	}
	r.result.steps += len(callee.Jobs)
	inner.allJobs()
	end := inner.scope(&Job{Job: job.Job, Events: job.Events, run: inner})
	for _, output := range trigger.Outputs {
		job.outputs[strings.ToLower(output.Name)] = end.Value(output.Value)
	}
	for _, called := range inner.jobs {
		if slices.ContainsFunc(called.Job.Steps, checksPermission) {
			job.passed = job.passed.approved()
		}
	}
}

func (r *run) mayCall(at place) bool {
	r.result.Truncated = r.result.Truncated || r.result.steps > MaxSteps
	return at.depth < maxCallDepth && !r.result.Truncated
}

// enter returns the place that a reference leads to, and the remote target there. The target is nil within this repository.
func (p place) enter(uses *pipeline.Uses, isWorkflow bool) (target *pipeline.Uses, inside place) {
	inside = place{depth: p.depth + 1, via: p.via, home: p.home}
	switch {
	case uses.Kind == pipeline.Remote:
		inside.via, inside.home = cmp.Or(p.via, uses), uses
		return uses, inside
	case p.home != nil && (isWorkflow || uses.Kind == pipeline.Self):
		sibling := *p.home
		sibling.Path = uses.Path
		return &sibling, inside
	default:
		return nil, place{depth: inside.depth}
	}
}

// script parses each text once, since jobs repeat each other.
func (a *Analyzer) script(run *pipeline.Node, dialect shell.Dialect) *shell.Script {
	type key struct {
		text     string
		dialect  shell.Dialect
		withExpr bool
	}
	k := key{run.Value, dialect, run.HasExpr()}
	parsed, ok := a.scripts.Load(k)
	if !ok {
		parsed, _ = a.scripts.LoadOrStore(k, shell.Parse(run, dialect))
	}
	script := *parsed.(*shell.Script)
	script.Node = run
	return &script
}
