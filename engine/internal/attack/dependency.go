package attack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// The dependency agent installs other real versions that the manifest allows,
// which must work, and spoils the lockfile, which must be noticed.
var (
	lowestVersions   = &kind{name: "lowest-versions", agent: record.Dependency, rule: wideRange}
	highestVersions  = &kind{name: "highest-versions", agent: record.Dependency, rule: wideRange}
	withdrawnVersion = &kind{name: "withdrawn-version", agent: record.Dependency, rule: wideRange}
	staleLockfile    = &kind{name: "stale-lockfile", agent: record.Dependency, rule: ignoredLockfile}
)

const (
	wideRange       = "wide-version-range"
	ignoredLockfile = "ignored-lockfile"
	maxPackages     = 12
)

// An install is the first call with which a job installs a project's dependencies.
type install struct {
	*target
	*ecosystem.Project
	call *watch.Call
	// used are the requirements whose files the control downloaded.
	used []usedPackage
}

type usedPackage struct {
	ecosystem.Requirement
	version, url string
	allowed      *shared[[]string]
}

func dependency(t *target) []experiment {
	var experiments []experiment
	for _, in := range t.installs() {
		add := func(k *kind, fault string, try func(context.Context) (observation, error)) {
			fault = fmt.Sprintf(fault, in.Registry, in.Dir)
			experiments = append(experiments, t.experiment(k, in.call.Step, fault, func(ctx context.Context, _ string) (observation, error) { return try(ctx) }))
		}
		if in.Lockfile != "" {
			add(staleLockfile, "the %s lockfile in %s/ disagrees with its manifest", in.spoilLockfile)
		}
		if len(in.used) == 0 {
			continue
		}
		// Without a lockfile the control had the highest versions, so the lowest are tried. With one, an update would bring the highest.
		if in.Lockfile == "" {
			add(lowestVersions, "the %s packages of %s/ are at the lowest versions allowed", func(ctx context.Context) (observation, error) {
				return in.choose(ctx, in.used, record.Medium, lowest)
			})
		} else {
			add(highestVersions, "the %s packages of %s/ are at the highest versions allowed", func(ctx context.Context) (observation, error) {
				return in.choose(ctx, in.used, record.Low, func(_ usedPackage, allowed []string) string { return allowed[len(allowed)-1] })
			})
		}
		add(withdrawnVersion, "a version of one %s package of %s/ is withdrawn", in.withdraw)
	}
	return experiments
}

func lowest(p usedPackage, allowed []string) string {
	if !p.Floor {
		return p.version
	}
	return allowed[0]
}

func (t *target) installs() []*install {
	var installs []*install
	for _, call := range t.Calls {
		dir, inside := t.projectPath(call.Dir, "x")
		project := cmp.Or(ecosystem.Installed(t.campaign.Workspace.Files, path.Dir(dir), call.Tool()), ecosystem.Installed(t.campaign.Workspace.Files, path.Dir(dir), call.Argv))
		byTest := slices.ContainsFunc(t.Tests(), func(test baseline.Check) bool { return call.DescendsFrom(test.Call) })
		sameProject := func(in *install) bool { return in.Packages == project.Packages && in.Dir == project.Dir }
		if !inside || project == nil || byTest || slices.ContainsFunc(installs, sameProject) {
			continue
		}
		in := &install{target: t, Project: project, call: call}
		for _, r := range project.Requirements {
			if files := downloaded(t.Result, r.Name); len(files) == 1 {
				for version, url := range files {
					in.used = append(in.used, usedPackage{r, version, url, &shared[[]string]{}})
				}
			}
		}
		in.used, installs = sample(t.campaign, in.used, maxPackages), append(installs, in)
	}
	return installs
}

// downloaded maps the versions of a package that a run fetched to their URLs.
func downloaded(result *runner.Result, name string) map[string]string {
	found, file := map[string]string{}, ecosystem.FileOf(name)
	for _, step := range result.Steps {
		for _, request := range step.Requests {
			if match := file.FindStringSubmatch(request.URL); match != nil && request.Status/100 == 2 {
				found[match[1]] = request.URL
			}
		}
	}
	return found
}

func (in *install) allowedVersions(ctx context.Context, p usedPackage) ([]string, error) {
	return p.allowed.get(func() ([]string, error) {
		workspace := in.campaign.Workspace
		versions, err := in.Versions(ctx, workspace.Get, workspace.Registry(in.Registry), p.Name)
		return ecosystem.Allowed(p.Requirement, versions), err
	})
}

// choose installs the picked version of every package at once, and if that fails, of each alone, to name one.
func (in *install) choose(ctx context.Context, packages []usedPackage, severity record.Severity, pick func(usedPackage, []string) string) (observation, error) {
	picks := map[string]string{}
	for _, p := range packages {
		allowed, err := in.allowedVersions(ctx, p)
		if err != nil {
			return inconclusive("the versions of %s could not be listed: %v", p.Name, err), ctx.Err()
		}
		if len(allowed) > 0 && pick(p, allowed) != p.version {
			picks[p.Name] = pick(p, allowed)
		}
	}
	if len(picks) == 0 {
		return notApplicable, nil
	}
	together, err := in.pin(ctx, picks, finding{})
	if err != nil || together.verdict == record.Held {
		return together, err
	}
	for _, p := range packages {
		if picks[p.Name] == "" {
			continue
		}
		alone, err := in.pin(ctx, map[string]string{p.Name: picks[p.Name]}, finding{
			severity: severity, at: p.At, message: fmt.Sprintf("`%s` %s is allowed here, and fails the job.", p.Name, picks[p.Name]),
			advice: fmt.Sprintf("Narrow the range to versions that work, such as %s.", p.version),
		})
		if err != nil || alone.verdict == record.Broke {
			return alone, err
		}
	}
	return inconclusive("%s, but no package alone failed the job", together.reason), nil
}

func (in *install) pin(ctx context.Context, versions map[string]string, f finding) (observation, error) {
	command, env := in.Pin(versions)
	var wire tripwire
	pending := true
	prepare := runner.Hooks{Script: func(_ context.Context, _ *runner.Machine, step int, script *runner.Script) error {
		if step >= in.call.Step {
			maps.Copy(script.Env, env)
		}
		if step == in.call.Step && pending {
			pending = false
			script.Text = fmt.Sprintf("(cd %s && %s && : >%s && %s --all) >/dev/null 2>&1 || true; %s",
				shell.Quote(in.call.Dir), command, tripwireFile, baseline.GitCommit, script.Text)
		}
		return nil
	}}
	result, err := in.resume(ctx, in.call.Step, runner.Options{Hooks: runner.Join(prepare, wire.hooks())})
	if err != nil {
		return observation{}, err
	}
	var installed []string
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		if wire.tripped && downloaded(result, name)[versions[name]] != "" {
			installed = append(installed, name+" "+versions[name])
		}
	}
	// A version that needs another toolchain, or conflicts with another package, is not really allowed.
	refused := !result.Green() && uninstallable().MatchString(result.Log())
	if len(installed) == 0 || result.Cause == runner.CauseNetwork || refused {
		return inconclusive("the package manager would not install those versions"), nil
	}
	return in.survives(result, in.call.Step, quoteFew(installed)+" took the place of what the control had", f), nil
}

var uninstallable = ecosystem.UninstallableVersion.Regexp()

// withdraw takes away the version that the control installed. Without a lockfile
// the one before it gets picked, and must work. With one, no other may be used.
func (in *install) withdraw(ctx context.Context) (observation, error) {
	p := sample(in.campaign, in.used, 1)[0]
	if in.Lockfile == "" {
		return in.choose(ctx, []usedPackage{p}, record.Low, func(p usedPackage, allowed []string) string {
			if i := slices.Index(allowed, p.version); i > 0 {
				return allowed[i-1]
			}
			return p.version
		})
	}
	gone := egress.Fault{Kind: egress.FaultStatus, URL: p.url, Status: http.StatusNotFound, Times: -1}
	result, err := in.resume(ctx, in.call.Step, runner.Options{Faults: []egress.Fault{gone}})
	if err != nil || len(result.FaultsFired) == 0 {
		return inconclusive("%s was not asked for again, so the fault did not fire", p.Name), err
	}
	others := slices.Sorted(maps.Keys(downloaded(result, p.Name)))
	if !result.Green() || len(others) == 0 {
		return held("%s %s was gone, and no other version was used in its place", p.Name, p.version), nil
	}
	f := in.lockfileFinding(fmt.Sprintf("When `%s` %s is gone, the job passes with %s, which `%s` does not name.", p.Name, p.version, others[0], in.Lockfile))
	return broke(f, "%s %s was gone, and the job stayed green with %s", p.Name, p.version, others[0]), nil
}

func (in *install) lockfileFinding(message string) finding {
	return finding{
		rule: ignoredLockfile, severity: record.Low, at: in.call.At, message: message,
		advice: "Install in the way that refuses a stale lockfile: `npm ci`, `--locked`, or for Go, with no `go mod tidy` first.",
	}
}

func (in *install) spoilLockfile(ctx context.Context) (observation, error) {
	original, err := pipeline.ReadFile(in.campaign.Workspace.Files, in.Lockfile)
	spoiled := in.Disagree(string(original))
	if err != nil || spoiled == string(original) {
		return notApplicable, nil
	}
	written, rewritten := false, false
	result, err := in.resume(ctx, in.call.Step, runner.Options{Hooks: during([]int{in.call.Step},
		func(ctx context.Context, m *runner.Machine, _ int) {
			baseline.Commit(ctx, m, map[string]string{in.Lockfile: spoiled})
			now, _ := m.ReadFile(ctx, in.Lockfile)
			written = string(now) == spoiled
		}, func(ctx context.Context, m *runner.Machine, _ int) {
			now, _ := m.ReadFile(ctx, in.Lockfile)
			rewritten = string(now) != spoiled
		})})
	ignored := rewritten || slices.Contains(in.call.Argv, "--no-package-lock")
	switch {
	case err != nil || !written:
		return inconclusive("the lockfile could not be changed"), err
	case result.FailedStep() >= 0:
		return held("%s disagreed with its manifest, and the job went red", in.Lockfile), nil
	case !result.Green() || !ignored:
		return inconclusive("the job neither failed nor rewrote %s", in.Lockfile), nil
	}
	f := in.lockfileFinding(fmt.Sprintf("`%s` does not keep to `%s`, so CI may test other versions than those committed.", in.call, in.Lockfile))
	return broke(f, "%s disagreed with its manifest, and the job resolved versions anew and stayed green", in.Lockfile), nil
}
