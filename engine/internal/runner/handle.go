package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// This file has the methods by which a jobRun is a [running.Job], and a call a [running.Step].
// Those for storage and checkout are in their own files.

func (j *jobRun) Log(line string) {
	if j.current != nil {
		j.current.log.line(line)
	}
}

func (j *jobRun) Caveat(text string) {
	if !slices.Contains(j.caveats, text) {
		j.caveats = append(j.caveats, text)
	}
}

func (j *jobRun) Env(name string) (string, bool) {
	value, isSet := j.env.Lookup(name)
	return eval.Text(value), isSet
}

func (j *jobRun) SetEnv(name, value string) { j.env.Set(name, value) }

func (j *jobRun) SetDefault(name, value string) { j.base.Set(name, value) }

func (j *jobRun) SearchPath() string {
	return strings.Join(append(slices.Clone(j.path), j.base.With(j.env).Text("PATH")), ":")
}

func (j *jobRun) Toolchain(ctx context.Context, tool toolchain.Tool, version string) (toolchain.Toolchain, error) {
	chain, err := j.findToolchain(ctx, tool, version)
	if chain.Near {
		j.note("%s", chain.Mismatch)
	} else if chain.Mismatch != "" {
		j.Caveat(chain.Mismatch)
	}
	if err != nil {
		return chain, err
	}
	j.askedToolchains = append(j.askedToolchains, chain)
	return j.asOwned(chain), j.copyIfOwned(ctx, chain)
}

func (j *jobRun) findToolchain(ctx context.Context, tool toolchain.Tool, version string) (toolchain.Toolchain, error) {
	began := time.Now()
	chain, err := j.tools().store.FindAsOf(ctx, tool, version, j.workspace.AsOf)
	// GitHub's runners have most versions at hand, so fetching one does not count against the job's timeout.
	if waited := time.Since(began); j.current != nil {
		j.timeLeft += waited
		j.current.deadline = j.current.deadline.Add(waited)
	}
	if err != nil {
		return chain, fmt.Errorf("%w; put it in the folder that PIPEPROOF_TOOL_CACHE names", err)
	}
	return chain, nil
}

func (j *jobRun) HostVersion(tool toolchain.Tool) string {
	for _, chain := range j.tools().host {
		if chain.Tool == tool {
			return chain.Version.String()
		}
	}
	return ""
}

func (j *jobRun) InImage() bool { return j.inImage }

func (j *jobRun) Reachable(ctx context.Context, url string) bool {
	return j.workspace.reachable(ctx, url)
}

func (c *call) Uses() *pipeline.Uses { return c.step.Uses }

func (c *call) Inputs() *eval.Object { return c.with }

func (c *call) SetOutput(name, value string) { c.outputs.Set(name, value) }

// Env also sees the step's own env.
func (c *call) Env(name string) (string, bool) {
	value, isSet := c.env.With(c.stepEnv).Lookup(name)
	return eval.Text(value), isSet
}

func (c *call) Bash(ctx context.Context, dir, text string) error {
	return c.script(ctx, strictShell, text, nil, dir)
}

func (c *call) Exec(ctx context.Context, args ...string) error {
	return c.process(ctx, args, c.environment(nil), "")
}

func (c *call) AfterSuccess(run func(context.Context, running.Step) error) {
	c.later(pipeline.NewString(c.step.Pos, "success()"), func(ctx context.Context, post *call) error { return run(ctx, post) })
}
