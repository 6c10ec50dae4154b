package flow

import (
	"cmp"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

// Step is a step as one chain of callers runs it.
type Step struct {
	*pipeline.Step
	Job *Job
	// Index is its place among the job's Steps.
	Index int
	// Parent is the step that calls the composite Action that this one is in, if any.
	Parent *Step
	Action *pipeline.Action
	// Via is the repository's own reference that led here, when the step lives in another.
	Via *pipeline.Uses
	// Followed is set when the step calls an action whose own steps come next.
	Followed bool

	Events    Events
	Scope     Scope
	Condition pipeline.Expr
	Shell     shell.Shell
	// Script is nil for a step that uses an action.
	Script *shell.Script

	// Exports are what the step writes to GITHUB_ENV and GITHUB_PATH.
	Exports []Sink
	// Evals are the values that the script hands to a shell as code.
	Evals []Sink
	// Intakes are the outsider's files that the step puts on the runner.
	Intakes []Intake
	// Agent is set when the step asks an AI model.
	Agent *Agent
}

// Sink is a place in a script that a value reaches.
type Sink struct {
	Value Value
	// Into names the place, such as GITHUB_ENV or eval.
	Into string
	// Name is the variable that is set, and "" when the value itself decides.
	Name string
	// Delimited is set when the value ends at a delimiter that cannot be guessed.
	Delimited bool

	node   *pipeline.Node
	offset int
}

// Pos returns where the sink is.
func (s Sink) Pos() pipeline.Pos { return s.node.PosAt(s.offset) }

// Commands returns the commands of the step's script, if it has one.
func (s *Step) Commands() []*shell.Command {
	if s.Script == nil {
		return nil
	}
	return s.Script.Commands
}

// Input judges one of the values under `with`.
func (s *Step) Input(name string) Value { return s.Scope.Value(s.With.Get(name)) }

// Dir is the script's working directory, as written.
func (s *Step) Dir() string {
	if s.Action != nil {
		return s.WorkingDirectory.Text()
	}
	return cmp.Or(s.WorkingDirectory, s.Job.Defaults.WorkingDirectory, s.Job.Workflow.Defaults.WorkingDirectory).Text()
}

// stepWalk is the state that the steps of one job hand on to each other.
type stepWalk struct {
	*run
	job    *Job
	events Events
	// exported is what has been written to GITHUB_ENV, oldest first.
	exported []binding
	intakes  []Intake
	// files holds what scripts wrote to files, by name as written.
	files values
	// zipped is set once a script has saved another run's artifact, which a later one unpacks.
	zipped bool
}

// steps follows a list of steps, and returns the scope after the last.
func (w *stepWalk) steps(list []*pipeline.Step, scope Scope, parent *Step, action *pipeline.Action, at place) Scope {
	owner := w.job.Job
	if action != nil {
		owner = &pipeline.Job{Workflow: &pipeline.Workflow{}} // a job's defaults do not reach into an action
	}
	for _, source := range list {
		w.result.steps += 1 + len(source.Run.Text())/scriptBytesPerStep
		step := &Step{Step: source, Job: w.job, Index: len(w.job.Steps), Parent: parent, Action: action, Via: at.via, Condition: Condition(source.If)}
		step.Events, step.Scope = w.events.under(step.Condition), scope.withEnv(source.Env)
		if parent != nil {
			step.Events = step.Events.After(parent.Events)
		}
		w.job.Steps = append(w.job.Steps, step)

		before, outputs := len(w.exported), values{}
		if source.Run != nil {
			step.Shell = shell.Of(owner, source, w.job.Runners)
			step.Script = w.script(source.Run, step.Shell.Dialect)
			w.runScript(step, outputs)
		} else {
			w.useAction(step, outputs, at)
		}
		if checksPermission(source) {
			w.events = w.events.approved()
		}
		for _, export := range w.exported[before:] {
			if old := scope.env.find(export.name); old != nil && source.If != nil {
				export.value = either(export.value, old.value)
			}
			export.earlier, scope.env = scope.env, &export
		}
		if source.ID != "" {
			scope.steps = &binding{name: source.ID, outputs: outputs, earlier: scope.steps}
		}
	}
	return scope
}

func (w *stepWalk) useAction(step *Step, outputs values, at place) {
	name := step.Uses.Name()
	output := func(key string, v Value) {
		outputs[key] = v.through(step.Uses.Node, 0, "steps."+step.ID+".outputs."+key)
	}
	for key, v := range actionOutputs[name] {
		v.Origin = "an output of " + name
		output(key, step.Scope.available(v))
	}
	if input, ok := relays[name]; ok {
		output("*", step.Input(input).changed())
	}
	step.Agent = actionAgent(step)
	if step.Agent != nil {
		output("*", step.Agent.output())
		outputs["conclusion"] = Value{}
		return
	}
	w.takeIn(step, actionIntakes(step)...)
	if name == "actions/github-script" {
		w.runJavaScript(step, outputs)
	}
	w.callAction(step, outputs, at)
}

func (w *stepWalk) callAction(step *Step, outputs values, at place) {
	if step.Uses.Kind == pipeline.Docker || !w.mayCall(at) {
		return
	}
	var action *pipeline.Action
	target, inside := at.enter(step.Uses, false)
	if target == nil {
		action = w.actions[path.Clean(step.Uses.Path)]
	} else if w.remote != nil {
		action = w.remote.Action(target)
	}
	if action == nil || action.Runs.Using != "composite" {
		return
	}
	step.Followed = true
	scope := step.Scope
	scope.inputs, scope.steps = step.Scope.bind(action.Inputs, step.With), nil
	end := w.steps(action.Runs.Steps, scope, step, action, inside)
	for _, output := range action.Outputs {
		name := "steps." + step.ID + ".outputs." + output.Name
		outputs[strings.ToLower(output.Name)] = end.Value(output.Value).through(step.Uses.Node, 0, name)
	}
}

// export notes a write to GITHUB_ENV, GITHUB_PATH or GITHUB_OUTPUT.
func (w *stepWalk) export(step *Step, outputs values, sink Sink) {
	switch sink.Into {
	case "GITHUB_OUTPUT":
		key := strings.ToLower(cmp.Or(sink.Name, "*"))
		v := sink.Value.through(sink.node, sink.offset, "steps."+step.ID+".outputs."+cmp.Or(sink.Name, "*"))
		if old, ok := outputs[key]; ok {
			v = either(old, v)
		}
		outputs[key] = v
		return
	case "GITHUB_ENV":
		v := sink.Value.through(sink.node, sink.offset, "env."+sink.Name)
		// Two writes in one step are most often the arms of an if.
		for _, old := range step.Exports {
			if old.Name == sink.Name && old.Into == sink.Into && len(step.Exports) < maxTexts {
				v = either(v, old.Value.through(old.node, old.offset, "env."+old.Name))
			}
		}
		w.exported = append(w.exported, binding{name: sink.Name, value: v})
	}
	step.Exports = append(step.Exports, sink)
}
