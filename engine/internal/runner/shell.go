package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	// With no shell named there is no pipefail, so `false | tee log` passes.
	defaultShell = "bash -e {0}"
	strictShell  = "bash --noprofile --norc -eo pipefail {0}"
	// maxCommandFile bounds GITHUB_ENV and its like.
	maxCommandFile = 4 << 20
	// maxEntries bounds the variables, outputs, masks and PATH folders that steps can add.
	maxEntries = 1000
)

var namedShells = map[string]string{
	"": defaultShell, "bash": strictShell, "sh": "sh -e {0}", "python": "python {0}", "pwsh": `pwsh -command ". '{0}'"`,
}

var scriptSuffixes = map[string]string{"bash": ".sh", "sh": ".sh", "python": ".py", "pwsh": ".ps1"}

func (c *call) runScript(ctx context.Context) error {
	shellNode, dirNode := c.step.Shell, c.step.WorkingDirectory
	if job := c.leg.Job; c.frame.depth == 0 {
		shellNode = cmp.Or(shellNode, job.Defaults.Shell, job.Workflow.Defaults.Shell)
		dirNode = cmp.Or(dirNode, job.Defaults.WorkingDirectory, job.Workflow.Defaults.WorkingDirectory)
	}
	text, shellName, dir := c.step.Run.Text(), c.x.text(shellNode), c.x.text(dirNode)
	if c.step.Run.HasExpr() {
		text = c.x.text(c.step.Run)
	}
	if c.x.err != nil {
		return c.x.err
	}
	template := cmp.Or(namedShells[shellName], shellName)
	if c.leg.platform.Traits().PipeFail {
		template = strictShell
	}
	if shellName == "" && c.hasRoot {
		if _, err := c.Shell(ctx, nil, "command -v bash"); err != nil {
			template = namedShells["sh"]
		}
	}
	if !strings.Contains(template, "{0}") {
		return unsupported(fmt.Sprintf("the shell %q does not run on Linux; %s", shellName, running.GiveCommand))
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	c.current.log.header(first, strings.TrimRight(text, "\n"), "shell: "+template, section("env", c.env.With(c.stepEnv)))
	text, err := builtin.BeforeScript(ctx, c, text)
	if err != nil {
		return err
	}
	return c.script(ctx, template, text, c.step.Run, dir)
}

func (c *call) script(ctx context.Context, template, text string, node *pipeline.Node, dir string) error {
	args := words(template)
	if len(args) == 0 {
		return running.Failure(fmt.Sprintf("%q is not a valid shell", template))
	}
	script := &Script{Text: text, Node: node, Env: c.environment(nil)}
	suffix := scriptSuffixes[path.Base(args[0])]
	if suffix == ".sh" {
		if err := c.options.Hooks.Script(ctx, c.Machine, c.current.index, script); err != nil {
			return hookError{err}
		}
	}
	c.noteSecrets("", text)
	c.current.scripts += text + "\n"
	c.serial++
	file := fmt.Sprintf("%s/step-%d%s", running.TempDir, c.serial, suffix)
	if err := c.box.WriteFile(ctx, file, []byte(script.Text), 0o644); err != nil {
		return err
	}
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "{0}", file)
	}
	return c.process(ctx, args, script.Env, dir)
}

// environment is what a step's process sees.
func (c *call) environment(extra *eval.Object) map[string]string {
	env := map[string]string{}
	for name, value := range c.stepBase().With(c.env, c.stepEnv, extra).All {
		env[name] = eval.Text(value)
	}
	env["PATH"] = strings.Join(append(slices.Clone(c.path), env["PATH"]), ":")
	env["GITHUB_ACTION"] = cmp.Or(c.step.ID, "__run")
	if c.frame.actionPath != "" {
		env["GITHUB_ACTION_PATH"] = c.frame.actionPath
	}
	return env
}

var commandFiles = []string{"GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_PATH", "GITHUB_STEP_SUMMARY", "PIPEPROOF_CAVEATS"}

// process runs a step's program, and then takes in what it wrote to the runner's files.
func (c *call) process(ctx context.Context, args []string, env map[string]string, dir string) error {
	c.serial++
	for _, name := range commandFiles {
		env[name] = fmt.Sprintf("%s/_runner_file_commands/%s-%d", running.TempDir, strings.ToLower(name), c.serial)
		if err := c.box.WriteFile(ctx, env[name], nil, 0o644); err != nil {
			return err
		}
	}
	command := sandbox.Command{Args: args, Dir: c.Path(dir), Timeout: max(time.Until(c.current.deadline), time.Millisecond), Container: c.container}
	if patience := c.options.Patience[c.current.index]; patience > 0 {
		command.Timeout = min(command.Timeout, patience)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.noteSecrets(name, env[name])
		command.Env = append(command.Env, name+"="+env[name])
	}
	if dir != "" {
		if _, err := c.Shell(ctx, nil, `test -d "$1"`, command.Dir); err != nil {
			return running.Failure(fmt.Sprintf("The working directory %s does not exist.", command.Dir))
		}
	}
	if c.step.Background && c.step.Run != nil && c.frame.depth == 0 {
		c.startInBackground(ctx, command, env)
		return nil
	}
	output := &commandReader{log: c.current.log, obey: c.obey}
	command.Stdout, command.Stderr = output, output
	command.Watch = c.options.Hooks.Watch(c.Machine)
	began := time.Now()
	exit, err := c.box.Exec(ctx, command)
	if err = cmp.Or(output.close(), err); err != nil {
		return err
	}
	return c.finish(ctx, exit, time.Since(began) >= command.Timeout, env)
}

// finish judges how a step's program ended.
func (c *call) finish(ctx context.Context, exit sandbox.Exit, pastTimeout bool, env map[string]string) error {
	c.current.throttled = c.current.throttled || exit.Throttled
	switch {
	case exit.Code != 0 && pastTimeout:
		c.current.timedOut = true
		return running.Failure("The step has timed out.")
	case exit.Code != 0 && exit.Cap != "":
		c.current.cap = exit.Cap
	default:
		if err := c.readCommandFiles(ctx, env); err != nil {
			return err
		}
	}
	if exit.Code != 0 {
		return running.Failure(fmt.Sprintf("Process completed with exit code %d.", exit.Code))
	}
	if c.disabledCommand != "" {
		return running.Failure(fmt.Sprintf("The `%s` command is disabled. Write to GITHUB_ENV or GITHUB_PATH instead.", c.disabledCommand))
	}
	return nil
}

func (c *call) readCommandFiles(ctx context.Context, env map[string]string) error {
	targets := map[string]*eval.Object{"GITHUB_ENV": c.env, "GITHUB_OUTPUT": c.outputs, "GITHUB_STATE": c.saved}
	for _, name := range commandFiles {
		if name == "GITHUB_STEP_SUMMARY" {
			continue
		}
		data, err := c.box.ReadFile(ctx, env[name], maxCommandFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", name, err)
		}
		if target := targets[name]; target != nil {
			values, err := parseAssignments(string(data))
			if err != nil {
				return running.Failure(fmt.Sprintf("Unable to process %s: %v", name, err))
			}
			for key, value := range values.All {
				if name == "GITHUB_ENV" {
					value = c.options.Hooks.Value(Read{Path: "env." + key, Value: value, Step: c.current.index, At: c.step.Pos})
				}
				// GitHub refuses NODE_OPTIONS, since it would load code into every later action.
				refused := name == "GITHUB_ENV" && key == "NODE_OPTIONS"
				if value != nil && !refused {
					target.Set(key, value)
				}
			}
			continue
		}
		added := running.Lines(string(data))
		for _, line := range added[:min(len(added), maxEntries)] {
			if name == "GITHUB_PATH" {
				c.AddPath(line)
			} else {
				c.Caveat(c.mask(line))
			}
		}
	}
	return nil
}

func (j *jobRun) AddPath(dir string) {
	j.path = append([]string{dir}, slices.DeleteFunc(j.path, func(d string) bool { return d == dir })...)
}

// obey carries out the workflow commands that change the job.
func (c *call) obey(command workflowCommand) {
	if c.outputs.Len()+c.saved.Len() >= maxEntries {
		return
	}
	switch command.name {
	case "add-mask":
		for _, secret := range running.Lines(command.message) {
			c.addMask(secret)
		}
	case "set-output":
		c.outputs.Set(command.properties["name"], command.message)
	case "set-env", "add-path":
		c.obeyUnsecure(command)
	case "save-state":
		c.saved.Set(command.properties["name"], command.message)
	}
}

// obeyUnsecure carries out the old commands that GitHub takes only when a variable allows them.
func (c *call) obeyUnsecure(command workflowCommand) {
	switch allowed, _ := c.Env("ACTIONS_ALLOW_UNSECURE_COMMANDS"); {
	case !strings.EqualFold(allowed, "true"):
		c.disabledCommand = command.name
	case command.name == "add-path":
		c.AddPath(command.message)
	case c.env.Len() < maxEntries && command.properties["name"] != "NODE_OPTIONS":
		c.env.Set(command.properties["name"], command.message)
	}
}

// words splits text as a shell would, but leaves variables as they are. Text that is no list of words has none.
func words(text string) []string {
	fields, _ := shell.Fields(text, func(name string) string {
		if name == "IFS" {
			return ""
		}
		return "$" + name
	})
	return fields
}
