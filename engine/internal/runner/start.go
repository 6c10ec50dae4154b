package runner

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/backends"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// firstBin is first on PATH. It holds what must not be the host's.
const firstBin = running.ToolRoot + "/bin"

//go:embed scripts
var scripts embed.FS

func script(name string) string {
	data, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err)
	}
	return string(data)
}

// tools are the programs that a job starts with, and the store of those that it can ask for.
type tools struct {
	store  *toolchain.Store
	host   []toolchain.Toolchain
	path   []string
	mounts []sandbox.Mount
}

func (w *Workspace) findTools(store *toolchain.Store) tools {
	found := tools{store: store, host: store.Host()}
	if w.UserTools {
		found.path, found.mounts = store.UserPath()
		return found
	}
	found.path, found.mounts = builtin.HostPath(found.host), store.Mounts()
	return found
}

func (w *Workspace) toolsFor(s setting) tools {
	if s.root {
		return w.portableTools()
	}
	return w.tools()
}

// start creates the sandbox, at a checkpoint or as a job first finds it.
func (j *jobRun) start(ctx context.Context, w *Workspace, from *checkpoint) error {
	mode := egress.Record
	if j.options.Offline {
		mode = egress.Replay
	}
	spec := sandbox.Spec{
		Limits:   j.limits(w),
		Caches:   builtin.Caches(w.CacheScope),
		CABundle: w.runner.Proxy.CABundle(),
	}
	if from != nil {
		spec.From, j.state = from.snapshot, from.state.clone()
	}
	if guest := j.options.Guest; guest != nil {
		spec.Mounts = guest.Mounts
	}
	session, err := w.openSession(mode, j.options)
	if err != nil {
		return err
	}
	pulls, err := w.recording.Open(mode)
	if err != nil {
		return errors.Join(err, session.Close())
	}
	spec.Egress, spec.Images = session.Socket(), w.runner.Images.For(pulls, w.Progress)
	machine := &Machine{workspace: w, session: session, pulls: pulls}
	if err := machine.create(ctx, j.leg, spec); err != nil {
		return errors.Join(err, session.Close(), pulls.Close())
	}
	j.Machine = machine
	if from != nil {
		return nil
	}
	j.caveats = slices.Clone(j.leg.caveats)
	j.noteSetting()
	if err := j.setUpState(ctx); err != nil {
		return err
	}
	return j.setUpFiles(ctx)
}

func (w *Workspace) openSession(mode egress.Mode, options Options) (*egress.Session, error) {
	if options.Guest != nil {
		return w.runner.Proxy.Intercept(options.Guest.Gateway)
	}
	session, err := w.recording.Open(mode, options.Faults...)
	if err != nil {
		return nil, err
	}
	session.ServeRepositories(w.repositories(options.Tree))
	session.ShowReleases(*cmp.Or(options.Releases, &egress.Releases{AsOf: w.AsOf}))
	return session, nil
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
	j.top, j.stored, j.env = frame{steps: &eval.Object{}, origin: j.leg.origin}, storage{}, &eval.Object{}
	j.base = j.baseEnv()
	for _, secret := range j.workspace.Settings.Secrets {
		j.addMask(secret)
	}
	envs := []*pipeline.Node{job.Workflow.Env, job.Env}
	if job.Container != nil {
		j.base = j.base.With(j.expander(ctx, &j.top, nil).texts(job.Container.Env))
	}
	if variables := j.leg.start.Variables; variables != nil {
		envs = nil
		for name, value := range variables.All {
			j.env.Set(name, os.Expand(eval.Text(value), j.base.Text))
		}
	}
	for _, env := range envs {
		x := j.expander(ctx, &j.top, nil)
		j.env = j.env.With(x.texts(env))
		j.noteInventions(x.inventions)
		if x.err != nil {
			return fmt.Errorf("its env could not be computed: %w", x.err)
		}
	}
	x := j.expander(ctx, &j.top, nil)
	j.timeout = minutes(x.value(job.TimeoutMinutes))
	j.timeLeft = cmp.Or(j.timeout, defaultTimeout)
	if slices.Contains(leaves(x.value(job.RunsOn)), "self-hosted") {
		j.Caveat("it asks for a self-hosted runner, whose software is not known here")
	}
	return nil
}

func (j *jobRun) baseEnv() *eval.Object {
	tools := j.tools()
	image := &eval.Object{}
	for _, variable := range j.box.ImageEnv() {
		name, value, _ := strings.Cut(variable, "=")
		image.Set(name, value)
	}
	// A job that names an image takes its tools from there.
	if j.inImage {
		tools.path, tools.host = nil, nil
	}
	if len(j.setting.ownToolchains) > 0 {
		tools.host = slices.Clone(tools.host)
		for i, chain := range tools.host {
			tools.host[i] = j.asOwned(chain)
		}
		tools.path = builtin.HostPath(tools.host)
	}
	search := slices.Concat([]string{firstBin}, builtin.Bins(), tools.path, []string{cmp.Or(image.Text("PATH"), systemPath), builtin.StandInDir})
	env := image.With(eval.ObjectOf(
		"HOME", sandbox.Home, "USER", "runner", "LOGNAME", "runner", "SHELL", "/bin/bash", "LANG", "C.UTF-8",
		"PATH", strings.Join(search, ":"), "CI", "true", "DEBIAN_FRONTEND", "noninteractive",
	))
	direct := slices.Clone(j.setting.absentHosts)
	for name := range j.services.All {
		direct = append(direct, name)
	}
	for _, variable := range j.workspace.runner.Proxy.Env(direct...) {
		name, value, _ := strings.Cut(variable, "=")
		env.Set(name, value)
	}
	env = env.With(builtin.Env(tools.host))
	if j.leg.platform.Traits().NoActionsEnv {
		return env
	}
	env = env.With(eval.ObjectOf("GITHUB_ACTIONS", "true", "ImageOS", j.leg.imageOS()))
	for name, value := range j.leg.github().All {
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
	event, err := eval.ToJSON(j.leg.github().Get("event"))
	if err != nil {
		return err
	}
	if err := j.WriteFile(ctx, eventFile, event, 0o644); err != nil {
		return err
	}
	for name, data := range j.workspace.runner.Proxy.Files() {
		if err := j.WriteFile(ctx, name, string(data), 0o644); err != nil {
			return err
		}
	}
	if !j.hasRoot {
		if err := j.WriteFile(ctx, firstBin+"/sudo", script("sudo"), 0o755); err != nil {
			return err
		}
	}
	if err := j.addExtras(ctx); err != nil {
		return err
	}
	if err := builtin.Prepare(ctx, j); err != nil {
		return err
	}
	if finish := j.leg.platform.Finish(j.leg.Job); finish != nil {
		j.posts = append(j.posts, post{name: "artifacts", run: func(ctx context.Context, j *jobRun) error { return finish(ctx, j) }})
	}
	return j.leg.platform.SetUp(ctx, j, j.leg.Job, j.setting.lackedImage)
}
