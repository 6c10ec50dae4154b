package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// pinning is the stage that keeps out the release which a search finds.
func (r *repairer) pinning(search releaseSearch) stage {
	return func(ctx context.Context) error {
		found, err := r.findBreakingRelease(ctx, search)
		if found == nil || err != nil {
			return err
		}
		sources, err := openSources(ctx, r.red)
		if err != nil {
			return err
		}
		defer sources.Close()
		file, required, canBound := requirementOf(r.red, sources, found.Release)
		if !canBound {
			r.lastRejection = fmt.Sprintf("%s %s is the cause, and no manifest that the job installs from can keep it out", found.Name, found.Version)
			r.result.Advice = fmt.Sprintf("Install %s below %s, or make the code work with it.", found.Name, found.Version)
			return nil
		}
		bounded := ecosystem.WithBound(file, sources.read(file), required, found.good, found.Version)
		return r.offerTexts(ctx, map[string]string{file: bounded}, candidate{
			name: fmt.Sprintf("pinning %s below %s", found.Name, found.Version), source: record.SourceFixer, kind: changesDependencies,
			caveat: fmt.Sprintf("The job fails with %s %s. The pin keeps that release out, and does not make the code work with it.", found.Name, found.Version),
		})
	}
}

// requirementOf finds where a package's bound goes. One that only other packages ask for has no line there yet.
func requirementOf(a *attempt, sources *sourceFiles, release ecosystem.Release) (file string, _ ecosystem.Requirement, found bool) {
	for _, call := range a.calls {
		project := installedBy(a, sources, call)
		if project == nil || project.Packages != release.Packages || project.Lockfile != "" {
			continue
		}
		i := slices.IndexFunc(project.Requirements, func(r ecosystem.Requirement) bool { return project.Normal(r.Name) == release.Name })
		if i >= 0 {
			return project.Requirements[i].At.File.Path, project.Requirements[i], true
		}
		if manifest := project.Requirements[0].At.File.Path; ecosystem.BoundsIndirect(manifest) {
			file, found = manifest, true
		}
	}
	return file, ecosystem.Requirement{Name: release.Name}, found
}

func installedBy(a *attempt, sources *sourceFiles, call *watch.Call) *ecosystem.Project {
	dir, inside := a.inRepo(call.Dir, ".")
	for _, argv := range [][]string{call.Tool(), call.Argv} {
		if project := ecosystem.Installed(sources, dir, argv); inside && project != nil && len(project.Requirements) > 0 && !project.PicksLowest {
			return project
		}
	}
	return nil
}
