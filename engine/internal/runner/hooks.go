package runner

import (
	"cmp"
	"context"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/sandbox"
)

// Hooks let a caller watch or change a job as it runs. Steps are counted from 0,
// and a step of a composite action counts as the job's step that uses it. Any
// hook may be nil, and an error from one ends the run.
type Hooks struct {
	// Before and After surround each step that is not skipped.
	Before func(ctx context.Context, m *Machine, step int) error
	After  func(ctx context.Context, m *Machine, step int, result *StepResult) error
	// Script may change a bash or sh script, or its environment, before it runs.
	Script func(ctx context.Context, m *Machine, step int, script *Script) error
	// Watch is asked before each script or action starts. What it returns, unless nil, is filled in when that ends.
	Watch func(m *Machine) *sandbox.Watch
	// Value sees each value that the job takes from outside or from an earlier
	// step, and returns the one to use. Nil unsets a variable.
	Value func(read Read) any
}

// Read is one use of a value.
type Read struct {
	// Path is as an expression writes it, in lower case: secrets.token, or
	// steps.plan.outputs.list. For a variable from GITHUB_ENV it is env.NAME.
	Path  string
	Value any
	// Step is the one that reads it, or for GITHUB_ENV the one that sets it.
	Step int
	At   pipeline.Pos
	// Condition is set in an `if`.
	Condition bool
}

// Script is a shell script with its expressions filled in.
type Script struct {
	Text string
	// Node is where it was written. It is nil for a built-in action's own script.
	Node *pipeline.Node
	Env  map[string]string
}

// Join returns hooks that call each of these in turn.
func Join(all ...Hooks) Hooks {
	each := func(call func(Hooks) error) error {
		for _, hooks := range all {
			if err := call(hooks.filled()); err != nil {
				return err
			}
		}
		return nil
	}
	return Hooks{
		Before: func(ctx context.Context, m *Machine, step int) error {
			return each(func(h Hooks) error { return h.Before(ctx, m, step) })
		},
		After: func(ctx context.Context, m *Machine, step int, result *StepResult) error {
			return each(func(h Hooks) error { return h.After(ctx, m, step, result) })
		},
		Script: func(ctx context.Context, m *Machine, step int, script *Script) error {
			return each(func(h Hooks) error { return h.Script(ctx, m, step, script) })
		},
		Watch: func(m *Machine) (watch *sandbox.Watch) {
			for _, hooks := range all {
				watch = cmp.Or(hooks.filled().Watch(m), watch)
			}
			return watch
		},
		Value: func(read Read) any {
			for _, hooks := range all {
				read.Value = hooks.filled().Value(read)
			}
			return read.Value
		},
	}
}

func (h Hooks) filled() Hooks {
	if h.Before == nil {
		h.Before = func(context.Context, *Machine, int) error { return nil }
	}
	if h.After == nil {
		h.After = func(context.Context, *Machine, int, *StepResult) error { return nil }
	}
	if h.Script == nil {
		h.Script = func(context.Context, *Machine, int, *Script) error { return nil }
	}
	if h.Watch == nil {
		h.Watch = func(*Machine) *sandbox.Watch { return nil }
	}
	if h.Value == nil {
		h.Value = func(read Read) any { return read.Value }
	}
	return h
}

// A hookError is passed up to the caller, where other errors make the job inconclusive.
type hookError struct{ error }

func (e hookError) Unwrap() error { return e.error }

func fromHook(err error) error {
	if err == nil {
		return nil
	}
	return hookError{err}
}
