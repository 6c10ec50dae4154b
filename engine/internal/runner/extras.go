package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/record"
)

// extras are what a job may need beyond the ordinary sandbox, without saying so in `container:` or `services:`.
// Some show only when it runs: a sudo in a script file, say.
type extras struct {
	root, containerActions bool
	// packages are installed into its system.
	packages []string
	// releases are put where the job's own tools look for them.
	releases []builtin.Release
	// ownToolchains are the tools of which it gets a writable copy.
	ownToolchains []toolchain.Tool
	// absentHosts bypass the proxy, so that looking them up fails.
	absentHosts []string
	// stepsWithoutProxy are the names of the steps that get none of the proxy's variables.
	stepsWithoutProxy []string
}

func (e extras) with(more extras) extras {
	return extras{
		root:              e.root || more.root,
		containerActions:  e.containerActions || more.containerActions,
		packages:          union(e.packages, more.packages),
		releases:          union(e.releases, more.releases),
		ownToolchains:     union(e.ownToolchains, more.ownToolchains),
		absentHosts:       union(e.absentHosts, more.absentHosts),
		stepsWithoutProxy: union(e.stepsWithoutProxy, more.stepsWithoutProxy),
	}
}

func union[T comparable](a, b []T) (all []T) {
	for _, item := range slices.Concat(a, b) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// names lists the extras for people to read.
func (e extras) names() (names []string) {
	if e.root {
		names = append(names, "a whole machine")
	}
	if e.containerActions {
		names = append(names, "containers")
	}
	names = append(names, e.packages...)
	for _, release := range e.releases {
		names = append(names, strings.TrimSpace(string(release.Tool)+" "+release.Version))
	}
	for _, tool := range e.ownToolchains {
		names = append(names, "a writable "+string(tool))
	}
	for _, host := range e.absentHosts {
		names = append(names, "no proxy for "+host)
	}
	for _, step := range e.stepsWithoutProxy {
		names = append(names, fmt.Sprintf("no proxy in step \"%s\"", step))
	}
	return names
}

// noteMissedTools remembers what a failed step looked for in vain, and another start could have.
func (j *jobRun) noteMissedTools(output string) {
	if j.inImage {
		return
	}
	j.missed.releases = builtin.MissedReleases(output, j.leg.imageOS())
	packages := lackedPackages(output)
	// A whole machine would hide the user's own tools.
	if len(packages) == 0 || j.workspace.UserTools {
		return
	}
	j.missed.root, j.missed.packages = true, packages
	j.Caveat("it lacked " + packages[0] + ", which GitHub's runners have")
}

// missedExtras returns what a run turned out to need, and did not have.
func (j *jobRun) missedExtras() extras {
	wantedRoot := slices.ContainsFunc(j.caveats, func(caveat string) bool { return strings.HasSuffix(caveat, noRoot) })
	return j.missed.with(extras{root: wantedRoot && !j.hasRoot, containerActions: j.metContainerAction && !j.allowsContainers})
}

// addExtras gives a new sandbox the extras that are files.
func (j *jobRun) addExtras(ctx context.Context) error {
	j.installPackages(ctx)
	for _, chain := range j.tools().host {
		if err := j.copyIfOwned(ctx, chain); err != nil {
			return err
		}
	}
	for _, release := range j.setting.releases {
		if err := builtin.Offer(ctx, j, release); err != nil {
			j.Caveat(err.Error())
		}
	}
	return nil
}

// isFirstRun is true once for each leg. Only that run may add extras, so that all experiments on it have the same.
func (w *Workspace) isFirstRun(leg *Leg) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, ranBefore := w.learned[leg.key()]
	if !ranBefore {
		w.learned[leg.key()] = extras{}
	}
	return !ranBefore
}

// learnFrom gives a leg's later runs the extras that it failed for want of, and reports whether any is new.
func (w *Workspace) learnFrom(result *Result) (runAgain bool) {
	if result.Conclusion == record.JobSuccess {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.learned[result.Leg.key()]
	all := known.with(result.missed)
	w.learned[result.Leg.key()] = all
	return len(all.names()) > len(known.names())
}

func (w *Workspace) learnedAbout(leg *Leg) extras {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.learned[leg.key()]
}

// key is the same for a leg each time that its workflow runs.
func (l *Leg) key() string {
	return strings.Join([]string{l.Job.Workflow.File.Path, l.Job.ID, l.Name}, "\n")
}
