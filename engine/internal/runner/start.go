package runner

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/backends"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	// standIns is last on PATH. It holds what GitHub's runners have and a host may lack.
	standIns = toolRoot + "/stand-ins"
	// firstBin is first on PATH. It holds what must not be the host's.
	firstBin = toolRoot + "/bin"
	goCache  = sandbox.Home + "/.cache/go-build"
	npmRoot  = sandbox.Home + "/.npm-global"
)

//go:embed scripts
var scripts embed.FS

func script(name string) string {
	data, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err)
	}
	return string(data)
}

// tools are the programs that every job of a workspace starts with.
type tools struct {
	host   []toolchain.Toolchain
	path   []string
	mounts []sandbox.Mount
}

func (w *Workspace) findTools() tools {
	found := tools{host: w.runner.Tools.Host()}
	if w.UserTools {
		found.path, found.mounts = w.runner.Tools.UserPath()
		return found
	}
	found.mounts = w.runner.Tools.Mounts()
	for _, chain := range found.host {
		if chain.Root != "/usr" && chain.Tool != toolchain.Rust {
			found.path = append(found.path, chain.Root+"/bin")
		}
	}
	return found
}

// start creates the sandbox, at a checkpoint or as a job first finds it.
func (j *jobRun) start(ctx context.Context, w *Workspace, from *checkpoint) error {
	mode := egress.Record
	if j.options.Offline {
		mode = egress.Replay
	}
	spec := sandbox.Spec{
		Limits:   j.limits(w),
		Mounts:   w.tools().mounts,
		Caches:   []sandbox.Cache{{Scope: w.CacheScope, Name: "go-build", Target: goCache}},
		CABundle: w.runner.Proxy.CABundle(),
	}
	if from != nil {
		spec.From, j.state = from.snapshot, from.state.clone()
	}
	session, err := w.recording.Open(mode, j.options.Faults...)
	if err != nil {
		return err
	}
	spec.Egress = session.Socket()
	machine := &Machine{workspace: w, session: session}
	if err := machine.create(ctx, j.leg, spec); err != nil {
		return errors.Join(err, session.Close())
	}
	if j.Machine = machine; from != nil {
		return nil
	}
	j.doubts = slices.Clone(j.leg.doubts)
	if err := j.setUpState(ctx); err != nil {
		return err
	}
	return j.setUpFiles(ctx)
}

func (j *jobRun) limits(w *Workspace) sandbox.Limits {
	limits := backends.Limits(w.Settings.Sandbox)
	if cpus := j.options.CPUs; cpus > 0 {
		limits.CPUs = min(cpus, cmp.Or(limits.CPUs, cpus))
	}
	return limits
}

func (j *jobRun) setUpState(ctx context.Context) error {
	job := j.leg.Job
	j.top, j.stored, j.env = frame{steps: &eval.Object{}, origin: j.leg.origin}, shelf{}, &eval.Object{}
	j.base = j.baseEnv()
	envs := []*pipeline.Node{job.Workflow.Env, job.Env}
	if job.Container != nil && job.Workflow.Platform == pipeline.GitHub {
		j.base = j.base.With(j.expander(ctx, &j.top, nil).texts(job.Container.Env))
	}
	if job.Workflow.Platform == pipeline.GitLab {
		envs = nil
		for name, value := range j.leg.gitLab.variables.All {
			j.env.Set(name, os.Expand(eval.Text(value), j.base.Text))
		}
	}
	for _, env := range envs {
		x := j.expander(ctx, &j.top, nil)
		if j.env = j.env.With(x.texts(env)); x.err != nil {
			return fmt.Errorf("its env could not be computed: %w", x.err)
		}
	}
	x := j.expander(ctx, &j.top, nil)
	j.timeout = minutes(x.value(job.TimeoutMinutes))
	j.timeLeft = cmp.Or(j.timeout, defaultTimeout)
	if slices.Contains(leaves(x.value(job.RunsOn)), "self-hosted") {
		j.doubt("it asks for a self-hosted runner, whose software is not known here")
	}
	return nil
}

func (j *jobRun) baseEnv() *eval.Object {
	tools := j.workspace.tools()
	own := []string{sandbox.Home + "/.local/bin", npmRoot + "/bin", cargoBin, sandbox.Home + "/go/bin"}
	image := &eval.Object{}
	for _, variable := range j.box.ImageEnv() {
		name, value, _ := strings.Cut(variable, "=")
		image.Set(name, value)
	}
	// A job that names an image takes its tools from there.
	if j.inImage {
		tools.path, tools.host = nil, nil
	}
	search := slices.Concat([]string{firstBin}, own, tools.path, []string{cmp.Or(image.Text("PATH"), systemPath), standIns})
	env := image.With(eval.ObjectOf(
		"HOME", sandbox.Home, "USER", "runner", "LOGNAME", "runner", "SHELL", "/bin/bash", "LANG", "C.UTF-8",
		"PATH", strings.Join(search, ":"), "CI", "true", "DEBIAN_FRONTEND", "noninteractive",
		"NPM_CONFIG_PREFIX", npmRoot, "PIP_BREAK_SYSTEM_PACKAGES", "1", "PIP_DISABLE_PIP_VERSION_CHECK", "1",
	))
	var serviceNames []string
	for name := range j.services.All {
		serviceNames = append(serviceNames, name)
	}
	for _, variable := range j.workspace.runner.Proxy.Env(serviceNames...) {
		name, value, _ := strings.Cut(variable, "=")
		env.Set(name, value)
	}
	for _, chain := range tools.host {
		switch chain.Tool {
		case toolchain.Java:
			env.Set("JAVA_HOME", chain.Root)
		case toolchain.Node:
			routeFetch(env, chain)
		}
	}
	if j.leg.Job.Workflow.Platform == pipeline.GitLab {
		return env
	}
	env = env.With(eval.ObjectOf("GITHUB_ACTIONS", "true", "ImageOS", "ubuntu24"))
	for name, value := range j.leg.contexts.Get("github").(*eval.Object).All {
		if name != "event" && name != "token" {
			env.Set("GITHUB_"+strings.ToUpper(name), eval.Text(value))
		}
	}
	for name, value := range runnerContext.All {
		env.Set("RUNNER_"+strings.ToUpper(name), value)
	}
	return env
}

func (j *jobRun) setUpFiles(ctx context.Context) error {
	event, err := eval.ToJSON(j.leg.contexts.Get("github").(*eval.Object).Get("event"))
	if err != nil {
		return err
	}
	files := map[string]string{
		eventFile: event,
		// Go keeps compiled code between runs, but a test that is not run proves
		// nothing. This is what `go clean -testcache` writes, with a date far ahead.
		goCache + "/testexpire.txt": "9000000000000000000\n",
	}
	for name, data := range j.workspace.runner.Proxy.Files() {
		files[name] = string(data)
	}
	programs := map[string]string{standIns + "/yarn": script("stand-in"), firstBin + "/sudo": script("sudo")}
	if j.hasRoot {
		delete(programs, firstBin+"/sudo")
	}
	for name, text := range files {
		err = cmp.Or(err, j.WriteFile(ctx, name, text, 0o644))
	}
	for name, text := range programs {
		err = cmp.Or(err, j.WriteFile(ctx, name, text, 0o755))
	}
	if err != nil {
		return err
	}
	_, err = j.Shell(ctx, nil, `mkdir -p "$2"; cd "$1"; for name in pipx python corepack; do ln -s yarn "$name"; done`, standIns, path.Join(npmRoot, "lib"))
	if err != nil {
		return err
	}
	if err := j.provideHostTools(ctx); err != nil {
		return err
	}
	if j.leg.Job.Workflow.Platform == pipeline.GitLab {
		return j.setUpGitLab(ctx)
	}
	return nil
}
