package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// maxActionDepth is GitHub's limit on composite actions that use one another.
const maxActionDepth = 9

// runAction runs an action from its own code.
func (c *call) runAction(ctx context.Context) error {
	uses := c.step.Uses
	if uses.Kind == pipeline.Docker {
		return c.runImage(ctx)
	}
	if strings.HasPrefix(uses.Name(), "github/codeql-action/") {
		return unsupported("CodeQL works only with GitHub's own service")
	}
	dir, from, err := c.placeAction(ctx, uses)
	if err != nil {
		return err
	}
	action, err := c.readAction(ctx, dir)
	if err != nil {
		return err
	}
	inputs := &eval.Object{}
	for _, input := range action.Inputs {
		value, given := c.with.Lookup(input.Name)
		if !given {
			value = c.x.text(input.Default)
		}
		inputs.Set(input.Name, value)
	}
	inner := &frame{
		steps: &eval.Object{}, origin: from, inputs: inputs.With(c.with), env: c.stepEnv,
		actionPath: dir, depth: c.frame.depth + 1,
	}
	switch using := action.Runs.Using; {
	case c.x.err != nil:
		return c.x.err
	case inner.depth > maxActionDepth:
		return running.Failure("Composite actions are nested more than 9 deep.")
	case using == "composite":
		return c.runComposite(ctx, action, inner)
	case strings.HasPrefix(using, "node"):
		return c.runJavaScript(ctx, action, inner)
	case using == "docker":
		return c.runDockerAction(ctx, action, inner)
	default:
		return unsupported(fmt.Sprintf("%s is a %s action, which cannot run in the sandbox; %s", uses.Node.Text(), using, running.GiveCommand))
	}
}

// placeAction makes sure that an action's files are in the sandbox, and says where.
func (c *call) placeAction(ctx context.Context, uses *pipeline.Uses) (dir string, from origin, err error) {
	if uses.Kind == pipeline.Local {
		return c.Path(uses.Path), c.frame.origin, nil
	}
	from = c.frame.origin.of(uses)
	root := path.Join(actionsRoot, path.Join("/", cmp.Or(from.repository, "_self"), cmp.Or(from.ref, "_")))
	if _, err := c.Shell(ctx, nil, `test -d "$1"`, root); err != nil {
		archive, err := c.workspace.archive(ctx, from)
		if err != nil {
			return "", from, err
		}
		if err := c.unpack(ctx, archive, root); err != nil {
			return "", from, fmt.Errorf("unpacking %s: %w", uses.Node.Text(), err)
		}
	}
	return path.Join(root, uses.Path), from, nil
}

// unpack puts a repository's archive into a folder.
func (m *Machine) unpack(ctx context.Context, archive []byte, dir string) error {
	_, err := m.Shell(ctx, bytes.NewReader(archive), `mkdir -p "$1"; tar -xzf - -C "$1" --strip-components=1`, dir)
	return err
}

func (c *call) readAction(ctx context.Context, dir string) (*pipeline.Action, error) {
	for _, name := range []string{"action.yml", "action.yaml"} {
		data, err := c.ReadFile(ctx, path.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		action, err := pipeline.ReadAction(strings.TrimPrefix(path.Join(dir, name), c.workspace.Dir()+"/"), data)
		if err == nil && len(action.Errors) > 0 {
			err = action.Errors[0]
		}
		return action, err
	}
	return nil, running.Failure(fmt.Sprintf("There is no action.yml in %s. A local action needs actions/checkout before it.", dir))
}

func (c *call) runComposite(ctx context.Context, action *pipeline.Action, inner *frame) error {
	var firstFailure string
	for _, step := range action.Runs.Steps {
		failure, err := c.runStep(ctx, inner, step, &StepResult{})
		if err != nil {
			return err
		}
		if inner.failed {
			firstFailure = cmp.Or(firstFailure, failure)
		}
	}
	x := c.expander(ctx, inner, nil)
	for _, output := range action.Outputs {
		c.outputs.Set(output.Name, x.text(output.Value))
	}
	if inner.failed {
		return running.Failure(firstFailure)
	}
	return x.err
}

// runJavaScript runs an action's pre script just before its main one, where
// GitHub runs it before the job's first step.
func (c *call) runJavaScript(ctx context.Context, action *pipeline.Action, inner *frame) error {
	// GitHub runs actions for retired versions of Node on the oldest that it still has.
	major := max(eval.Number(strings.TrimPrefix(action.Runs.Using, "node")), 20)
	node, err := c.findToolchain(ctx, toolchain.Node, eval.Text(major))
	if err != nil {
		return err
	}
	run := func(ctx context.Context, c *call, file string) error {
		extra := c.actionEnv(inner.inputs).With(eval.ObjectOf("GITHUB_ACTION_REPOSITORY", inner.origin.repository, "GITHUB_ACTION_REF", inner.origin.ref))
		extra.Set("ACTIONS_CACHE_URL", egress.ActionsCacheURL)
		extra.Set("ACTIONS_RUNTIME_TOKEN", "unused")
		err := c.process(ctx, []string{node.Root + "/bin/node", path.Join(inner.actionPath, file)}, c.environment(extra), "")
		// Only the action runs on this Node, so another version can explain only its own failure.
		if node.Mismatch != "" && err != nil {
			c.Caveat(node.Mismatch)
		} else if node.Mismatch != "" {
			c.note("%s", node.Mismatch)
		}
		return err
	}
	preIsDue := action.Runs.PreIf == nil || c.x.holds(action.Runs.PreIf)
	if action.Runs.Pre != "" && preIsDue {
		if err := run(ctx, c, action.Runs.Pre); err != nil {
			return err
		}
	}
	if action.Runs.Post != "" {
		c.later(action.Runs.PostIf, func(ctx context.Context, c *call) error { return run(ctx, c, action.Runs.Post) })
	}
	return run(ctx, c, action.Runs.Main)
}

// actionEnv passes an action its inputs, and the state that it saved.
func (c *call) actionEnv(inputs *eval.Object) *eval.Object {
	env := &eval.Object{}
	for name, value := range inputs.All {
		env.Set("INPUT_"+strings.ToUpper(strings.ReplaceAll(name, " ", "_")), value)
	}
	for name, value := range c.saved.All {
		env.Set("STATE_"+name, value)
	}
	return env
}

// later adds a post step. It may run in a job that was resumed from a snapshot
// of this one, so it gets a call of its own.
func (c *call) later(condition *pipeline.Node, run func(context.Context, *call) error) {
	c.posts = append(c.posts, post{name: c.step.Title(), condition: condition, run: func(ctx context.Context, j *jobRun) error {
		return run(ctx, &call{
			jobRun: j, frame: &frame{}, step: c.step, stepEnv: c.stepEnv, with: c.with,
			outputs: &eval.Object{}, saved: c.saved.With(),
		})
	}})
}
