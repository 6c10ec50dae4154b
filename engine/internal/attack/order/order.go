// Package order runs a step's tests in another order, or only some of them, for
// go test, pytest, unittest and Jest.
package order

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	dir      = sandbox.Temp + "/.pipeproof-order"
	planFile = dir + "/plan.json"
	// ranFile gets each test's id, a line each, in the order that they have.
	ranFile = dir + "/ran"
)

// Plan is an order. The zero value leaves the tests as they are written.
type Plan struct {
	Reverse bool `json:"reverse"`
	// Seed, when set, shuffles. Tests of one file or class stay together.
	Seed uint64 `json:"seed"`
	// Only, when set, lists the ids of the tests to keep.
	Only []string `json:"only"`
}

// An Arranger makes one test runner follow a plan. files are the project's.
type Arranger func(ctx context.Context, m *runner.Machine, script *runner.Script, files []string, plan Plan) error

// For returns the arranger for a test command, or nil.
func For(argv []string) Arranger {
	switch ecosystem.Program(argv[0]) {
	case "go", "gotestsum":
		return arrangeGo
	case "pytest", "py.test", "unittest", "tox", "nox", "python":
		return arrangePython
	case "jest":
		return arrangeJest
	}
	return nil
}

// Name is the last part of a test's id, which is what a runner's report of it is sure to hold.
func Name(id string) string {
	for _, separator := range []string{"::", " › "} {
		if at := strings.LastIndex(id, separator); at >= 0 {
			return id[at+len(separator):]
		}
	}
	return id[strings.LastIndex(id, ".")+1:]
}

// Hooks apply a plan to a step, and then fill ran with the tests' ids.
func Hooks(arrange Arranger, step int, files []string, plan Plan, ran *[]string) runner.Hooks {
	arranged := false
	return runner.Hooks{
		Script: func(ctx context.Context, m *runner.Machine, at int, script *runner.Script) error {
			if at != step {
				return nil
			}
			data, err := json.Marshal(plan)
			if err == nil {
				err = m.WriteFile(ctx, planFile, string(data), 0o644)
			}
			// A composite action has several scripts, and the files must be changed once.
			if arranged {
				files = nil
			}
			arranged = true
			if err != nil {
				return err
			}
			return arrange(ctx, m, script, files, plan)
		},
		After: func(ctx context.Context, m *runner.Machine, at int, _ *runner.StepResult) error {
			if at == step {
				data, _ := m.ReadFile(ctx, ranFile) // with no file, no order was applied
				seen := map[string]bool{}
				for id := range strings.Lines(strings.ToValidUTF8(string(data), "?")) {
					id = strings.TrimSpace(id)
					if !seen[id] {
						*ran, seen[id] = append(*ran, id), true
					}
				}
			}
			return nil
		},
	}
}

var (
	//go:embed pipeproof_order.py
	pythonPlugin string
	//go:embed jest.cjs
	jestArranger string
)

func arrangePython(ctx context.Context, m *runner.Machine, script *runner.Script, _ []string, _ Plan) error {
	script.Env["PYTHONPATH"] = strings.TrimSuffix(dir+":"+script.Env["PYTHONPATH"], ":")
	script.Env["PYTEST_ADDOPTS"] += " -p pipeproof_order"
	script.Env["TOX_OVERRIDE"] = "testenv.pass_env+=PYTHONPATH,PYTEST_ADDOPTS"
	if err := m.WriteFile(ctx, dir+"/pipeproof_order.py", pythonPlugin, 0o644); err != nil {
		return err
	}
	return m.WriteFile(ctx, dir+"/sitecustomize.py", "import pipeproof_order\n\npipeproof_order.patch_unittest()\n", 0o644)
}

var jestFile = lazy.Regexp(`(__tests__/.*|[./](test|spec))\.[cm]?[jt]sx?$`)

// arrangeJest ends each file of tests with a call that arranges them. Jest keeps files apart, so their order is no matter.
func arrangeJest(ctx context.Context, m *runner.Machine, _ *runner.Script, files []string, _ Plan) error {
	for _, name := range files {
		if !jestFile().MatchString(name) {
			continue
		}
		if source, err := m.ReadFile(ctx, name); err == nil {
			call := fmt.Sprintf("\n// @ts-ignore\n;require(%q)(globalThis, %q) // eslint-disable-line\n", dir+"/jest.cjs", name)
			if err := m.WriteFile(ctx, name, string(source)+call, 0o644); err != nil {
				return err
			}
		}
	}
	return m.WriteFile(ctx, dir+"/jest.cjs", jestArranger, 0o644)
}
