package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/sandbox"
)

// containerHome is the home that GitHub gives container actions, apart from the job's.
const containerHome = "/github/home"

// containerAction is one start of an action's image.
type containerAction struct {
	image, entrypoint string
	args              []string
	inputs, env       *eval.Object
}

// runImage runs a step that uses docker://IMAGE.
func (c *call) runImage(ctx context.Context) error {
	return c.runContainer(ctx, containerAction{
		image: c.step.Uses.Image, entrypoint: c.with.Text("entrypoint"), args: words(c.with.Text("args")), inputs: c.with, env: &eval.Object{},
	})
}

// runDockerAction runs an action whose action.yml names an image. As with a
// JavaScript action, what it does beforehand runs just before its main part.
func (c *call) runDockerAction(ctx context.Context, action *pipeline.Action, inner *frame) error {
	image, isBuilt := strings.CutPrefix(action.Runs.Image.Text(), "docker://")
	if !isBuilt {
		return unsupported(fmt.Sprintf("%s is built from a Dockerfile, which the sandbox cannot do; %s", c.step.Uses.Node.Text(), running.GiveCommand))
	}
	x := c.expander(ctx, inner, nil)
	main := containerAction{
		image: image, entrypoint: cmp.Or(x.text(action.Runs.Entrypoint), c.with.Text("entrypoint")),
		args: words(c.with.Text("args")), inputs: inner.inputs, env: x.texts(action.Runs.Env),
	}
	if args, declared := x.value(action.Runs.Args).([]any); declared {
		main.args = nil
		for _, arg := range args {
			main.args = append(main.args, eval.Text(arg))
		}
	}
	if x.err != nil {
		return x.err
	}
	pre, post := main, main
	pre.entrypoint, post.entrypoint = action.Root.Get("runs", "pre-entrypoint").Text(), action.Root.Get("runs", "post-entrypoint").Text()
	preIsDue := action.Runs.PreIf == nil || c.x.holds(action.Runs.PreIf)
	if pre.entrypoint != "" && preIsDue {
		if err := c.runContainer(ctx, pre); err != nil {
			return err
		}
	}
	if post.entrypoint != "" {
		c.later(action.Runs.PostIf, func(ctx context.Context, c *call) error { return c.runContainer(ctx, post) })
	}
	return c.runContainer(ctx, main)
}

func (c *call) runContainer(ctx context.Context, action containerAction) error {
	c.metContainerAction = true
	if !c.allowsContainers {
		return unsupported("container actions cannot run in this sandbox; run `pipeproof doctor` to see why, or " + running.GiveCommand)
	}
	home := running.TempDir + "/_github_home"
	if _, err := c.Shell(ctx, nil, `mkdir -p "$1"`, home); err != nil {
		return err
	}
	c.container = &sandbox.Container{Image: action.image, Links: map[string]string{"/github/workspace": c.workspace.Dir(), containerHome: home}}
	if action.entrypoint != "" {
		c.container.Entrypoint = []string{action.entrypoint}
	}
	env := c.environment(action.env.With(c.stepEnv, c.actionEnv(action.inputs)))
	env["HOME"] = containerHome
	// These name the job's folders, and the image has its own.
	delete(env, "PATH")
	delete(env, "JAVA_HOME")
	return c.process(ctx, action.args, env, "")
}
