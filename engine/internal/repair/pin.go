package repair

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxPinnedPackages = 3
	maxOlderReleases  = 5
)

var changedInterface = ecosystem.ChangedInterface.Regexp()

// A pin is a package that the job installed at the newest release that its range allows.
type pin struct {
	ecosystem.Requirement
	project *ecosystem.Project
	// file is where the bound goes. A package that only other packages ask for has no line there yet.
	file, version string
}

// pinBack keeps out a release that broke code which had not changed.
func (r *repairer) pinBack(ctx context.Context, sources *sourceFiles) error {
	pins := suspectReleases(r.red, sources)
	if len(pins) == 0 {
		return nil
	}
	// Where the base passes with today's releases, the author's code is to blame, unless the author changed a range.
	authors, err := r.authorsHunks(ctx)
	if err != nil {
		return err
	}
	base, err := r.base()
	changedRanges := slices.ContainsFunc(authors, func(h hunk) bool { return ecosystem.ListsDependencies(h.Name) })
	authorIsCause := base == basePasses && !changedRanges
	if err != nil || authorIsCause {
		return err
	}
	for _, p := range pins[:min(len(pins), maxPinnedPackages)] {
		versions, err := p.project.Versions(ctx, r.Workspace.Get, r.Workspace.Registry(p.project.Registry), p.Name)
		if err != nil {
			continue
		}
		allowed := ecosystem.Allowed(p.Requirement, versions)
		for _, i := range olderReleases(allowed, p.version) {
			tree, err := r.red.tree.With(ctx, map[string]string{p.file: ecosystem.WithBound(p.file, sources.read(p.file), p.Requirement, allowed[i], allowed[i+1])})
			if err == nil {
				err = r.offer(ctx, candidate{
					tree: tree, name: fmt.Sprintf("pinning %s below %s", p.Name, allowed[i+1]), source: record.SourceFixer, kind: changesDependencies,
					caveat: fmt.Sprintf("The job fails with %s %s. The pin keeps that release out, and does not make the code work with it.", p.Name, p.version),
				})
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// olderReleases picks the release before this one, the last of the two minor lines before it, and then the last of each major line.
func olderReleases(sorted []string, current string) (picks []int) {
	minors := 0
	for i := slices.Index(sorted, current) - 1; i >= 0 && len(picks) < maxOlderReleases; i-- {
		this, next := semver.MustParse(sorted[i]), semver.MustParse(sorted[i+1])
		newMinor := this.Minor() != next.Minor()
		// Below version 1, every minor line may break callers.
		minorMatters := minors < 2 || this.Major() == 0
		endsMinorLine := newMinor && minorMatters
		if len(picks) == 0 || this.Major() != next.Major() || endsMinorLine {
			picks = append(picks, i)
		}
		if newMinor {
			minors++
		}
	}
	return picks
}

// suspectReleases lists the unlocked packages that the failure names, or that the files in its trace do.
func suspectReleases(a *attempt, sources *sourceFiles) (pins []pin) {
	if !changedInterface().MatchString(a.output()) {
		return nil
	}
	output, traced := strings.ToLower(a.output()), ""
	for _, place := range sources.places[:min(len(sources.places), 20)] {
		traced += strings.ToLower(clip(sources.read(place.File), 4000))
	}
	for _, call := range a.calls {
		project := installedBy(a, sources, call)
		if project == nil || project.Lockfile != "" {
			continue
		}
		add := func(p pin, text string) {
			module := strings.ToLower(p.Name)
			for known, distribution := range project.Modules {
				if strings.EqualFold(distribution, p.Name) {
					module = strings.ToLower(known)
				}
			}
			named := regexp.MustCompile(`\b` + strings.ReplaceAll(regexp.QuoteMeta(module), "-", "[-_]") + `\b`).MatchString(text)
			p.project, p.version = project, fetchedVersion(a, p.Name)
			if named && p.version != "" && !project.TestPackages.Has(module) && !slices.ContainsFunc(pins, func(other pin) bool { return strings.EqualFold(other.Name, p.Name) }) {
				pins = append(pins, p)
			}
		}
		direct := func(text string) {
			for _, required := range project.Requirements {
				add(pin{Requirement: required, file: required.At.File.Path}, text)
			}
		}
		// The package that a trace ends in is often one that only another package asks for.
		if file := project.Requirements[0].At.File.Path; project.InTrace != nil && ecosystem.BoundsIndirect(file) {
			for _, match := range slices.Backward(project.InTrace().FindAllStringSubmatch(a.output(), -1)) {
				name := cmp.Or(match[1:]...)
				if anyVersion, _ := semver.NewConstraint("*"); !slices.ContainsFunc(project.Requirements, func(r ecosystem.Requirement) bool { return strings.EqualFold(r.Name, name) }) {
					add(pin{Requirement: ecosystem.Requirement{Name: name, Allowed: anyVersion}, file: file}, output)
				}
			}
		}
		direct(output)
		direct(traced)
	}
	return pins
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

func fetchedVersion(a *attempt, name string) (version string) {
	file := ecosystem.FileOf(name)
	for _, step := range a.Steps {
		for _, request := range step.Requests {
			if match := file.FindStringSubmatch(request.URL); match != nil && request.Status/100 == 2 {
				version = match[1]
			}
		}
	}
	return version
}
