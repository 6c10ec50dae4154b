package flow

import (
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

func sortedKeys(v values) []string { return slices.Sorted(maps.Keys(v)) }

func (s Scope) context(name string, path []string) Value {
	switch name {
	case "github":
		if len(path) >= 2 && path[0] == "event" && path[1] == "inputs" {
			return s.inputs.get(path[2:])
		}
		if isOfAnyObject := len(path) > 2 && path[0] == "event" && path[1] == "*"; isOfAnyObject {
			var all choices
			for _, object := range []string{"issue", "pull_request", "discussion", "comment", "review", "head_commit"} {
				all.add(s.context(name, slices.Concat([]string{"event", object}, path[2:])))
			}
			return all.result()
		}
		return s.available(githubValue(slices.DeleteFunc(path, func(key string) bool { return key == "*" })))
	case "inputs":
		return s.inputs.get(path)
	case "env":
		return s.envValue(path)
	case "matrix":
		return s.matrixValue(path)
	case "steps":
		return outputOf(path, func(id string) values {
			if b := s.steps.find(id); b != nil {
				return b.outputs
			}
			return nil
		})
	case "needs", "jobs":
		return outputOf(path, s.job.run.outputsOf)
	case "runner", "job", "strategy":
		return Value{}
	default:
		return opaque
	}
}

// available weighs an outsider's field by the events that can start the job.
func (s Scope) available(v Value) Value {
	events := s.job.Events
	switch {
	case v.Trust != Outsider || events.Unknown() || s.job.Workflow.Platform == pipeline.GitLab:
	case v.events == nil && !events.bringOutsiderText():
		v.Trust = Insider
	case v.events != nil && !slices.ContainsFunc(v.events, events.Has):
		v.Trust = Insider // empty today, and a trap for whoever adds a trigger
	case v.Origin == "github.event.workflow_run.head_branch" && s.job.run.branchesNamed:
		v.Trust = Safe
	}
	return v
}

// outputOf reads ID.outputs.NAME. The other fields of a step or job are enums.
func outputOf(path []string, outputs func(id string) values) Value {
	switch {
	case len(path) == 0:
		return opaque
	case len(path) > 1 && path[1] != "outputs":
		return Value{}
	default:
		return outputs(path[0]).get(path[min(2, len(path)):])
	}
}

func (s Scope) envValue(path []string) Value {
	if len(path) > 0 && path[0] != "*" {
		if b := s.env.find(path[0]); b != nil {
			return b.value
		}
		return opaque
	}
	all := Value{}
	for b := s.env; b != nil; b = b.earlier {
		all = worse(all, b.value)
	}
	return all
}

// matrixValue is any of the values that the legs give a key.
func (s Scope) matrixValue(path []string) Value {
	if s.matrix == nil {
		return opaque
	}
	outer := s.job.run.scope(s.job)
	var all choices
	var follow func(node *pipeline.Node, rest []string)
	follow = func(node *pipeline.Node, rest []string) {
		switch {
		case node == nil:
		case node.HasExpr() && len(rest) > 0:
			all.add(outer.Value(node).changed().through(node, 0, "matrix."+strings.Join(path, ".")))
		case len(rest) == 0 || rest[0] == "*":
			all.add(outer.Value(node).through(node, 0, "matrix."+strings.Join(path, ".")))
		case node.Is(pipeline.List):
			for _, item := range node.Items() {
				follow(item, rest)
			}
		default:
			follow(node.Get(rest[0]), rest[1:])
		}
	}
	follow(s.matrix, path)
	follow(s.matrix.Get("include"), path)
	return all.result()
}

// declaredInputs are a workflow's or action's inputs when anyone with the right to may fill them.
func declaredInputs(inputs values, declared []*pipeline.Input) values {
	if inputs == nil {
		inputs = values{}
	}
	for _, input := range declared {
		v := Value{Trust: Insider, Origin: "inputs." + input.Name}
		switch input.Type {
		case "boolean", "number", "environment":
			v = Value{}
		case "choice":
			v = Value{Texts: input.Options}
		}
		inputs[strings.ToLower(input.Name)] = v
	}
	return inputs
}

// bind gives each input the value that a caller passes, or else its default.
func (s Scope) bind(declared []*pipeline.Input, with *pipeline.Node) values {
	inputs := values{}
	for _, input := range declared {
		var v Value
		switch given := with.Entry(input.Name); {
		case given.Key != nil:
			v = s.Value(given.Value).through(given.Key, 0, "inputs."+input.Name)
		case with.HasExpr():
			v = s.Value(with).changed()
		case input.Default != nil:
			v = s.Value(input.Default).through(input.Default, 0, "inputs."+input.Name)
		default:
			v = literal("")
		}
		holdsNoText := input.Type == "boolean" || input.Type == "number"
		if v.Trust != Safe && holdsNoText {
			v = v.harmless()
		}
		inputs[strings.ToLower(input.Name)] = v
	}
	return inputs
}
