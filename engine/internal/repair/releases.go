package repair

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	maxNamedPackages = 3
	maxOlderReleases = 5
)

// A releaseSearch looks for a package that the job fails with, and an older version with which it passes.
// It returns nil if it finds none.
type releaseSearch func(context.Context) (*suspectRelease, error)

// A suspectRelease is one that the failing job downloaded.
type suspectRelease struct {
	ecosystem.Release
	good string
}

// findBreakingRelease names the release that broke code which had not changed, once.
func (r *repairer) findBreakingRelease(ctx context.Context, search releaseSearch) (*suspectRelease, error) {
	if r.result.BrokenBy != nil || isUntrusted(r.chain) || len(downloadsOf(r.red)) == 0 {
		return nil, nil
	}
	if isCause, err := r.authorIsCause(ctx); isCause || err != nil {
		return nil, err
	}
	limited, cancel := context.WithDeadlineCause(ctx, r.allowance(releaseShare), errOutOfTime)
	defer cancel()
	found, err := search(limited)
	if found != nil {
		err = r.narrowVersions(limited, found)
	}
	if err != nil && ctx.Err() == nil && errors.Is(context.Cause(limited), errOutOfTime) {
		r.limit("There was no time to finish the search for a release that broke the job.")
		err = nil
	}
	if found != nil {
		r.result.BrokenBy = &record.BreakingRelease{Package: found.Name, Version: found.Version, LastGood: found.good}
		r.result.Cause = fmt.Sprintf("%s %s breaks the job, which passes with %s: %s", found.Name, found.Version, found.good, r.red.failure.Cause)
	}
	return found, err
}

// authorIsCause holds where the base passes with today's releases, unless the author changed a range.
func (r *repairer) authorIsCause(ctx context.Context) (bool, error) {
	authors, err := r.authorsHunks(ctx)
	if err != nil {
		return false, err
	}
	base, err := r.base()
	changedRanges := slices.ContainsFunc(authors, func(h hunk) bool { return ecosystem.ListsDependencies(h.Name) })
	return base == basePasses && !changedRanges, err
}

// downloadsOf returns the releases that a run fetched, by name. An installer that backtracks takes the last.
func downloadsOf(a *attempt) map[string]ecosystem.Release {
	releases := map[string]ecosystem.Release{}
	for _, step := range a.Steps {
		for _, request := range step.Requests {
			if release, ok := ecosystem.Downloaded(request.URL); ok && request.Status/100 == 2 {
				releases[release.Name] = release
			}
		}
	}
	return releases
}

// runWith runs the failing job up to its failed step, on the releases that the registries then show.
func (r *repairer) runWith(ctx context.Context, releases egress.Releases) (*attempt, error) {
	if releases.AsOf.IsZero() {
		releases.AsOf = r.Workspace.AsOf
	}
	result, err := r.Workspace.Run(ctx, r.red.Leg, runner.Options{Tree: r.red.tree, Releases: &releases, Steps: r.red.FailedStep() + 1})
	if err != nil {
		return nil, err
	}
	return r.newAttempt(result, r.red.tree, nil), nil
}

func (r *repairer) passesWith(ctx context.Context, versions map[string]string) (bool, error) {
	run, err := r.runWith(ctx, egress.Releases{Ceilings: versions})
	return err == nil && run.Green(), err
}

// sinceLastGreen compares today's releases with those of the day of the last green commit, and halves the difference.
func (r *repairer) sinceLastGreen(ctx context.Context) (*suspectRelease, error) {
	if r.LastGreen == nil {
		return nil, nil
	}
	then, err := r.LastGreen.CommitTime(ctx)
	isEarlier := r.Workspace.AsOf.IsZero() || then.Before(r.Workspace.AsOf)
	if err != nil || !isEarlier || time.Since(then) < time.Minute {
		return nil, err
	}
	r.Workspace.Progress("running the job with the releases of " + then.Format(time.DateOnly))
	green, err := r.runWith(ctx, egress.Releases{AsOf: then})
	if err != nil || !green.Green() {
		r.wasRedBefore = err == nil && green.failsOnItsOwn() && testlog.Same(green.failure, r.red.failure)
		return nil, err
	}
	old, now := downloadsOf(green), downloadsOf(r.red)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool {
		return old[name].Version == "" || old[name].Version == now[name].Version
	})
	r.limit("The same code passes with the releases of %s.", then.Format(time.DateOnly))
	passesHolding := func(names []string) (bool, error) {
		r.Workspace.Progress(fmt.Sprintf("holding back %.200s", strings.Join(names, ", ")))
		versions := map[string]string{}
		for _, name := range names {
			versions[name] = old[name].Version
		}
		return r.passesWith(ctx, versions)
	}
	culprit, err := findOne(changed, passesHolding)
	if culprit == "" {
		return nil, err
	}
	return &suspectRelease{now[culprit], old[culprit].Version}, nil
}

// findOne halves a list down to one name that is enough by itself. It returns "" if there is none.
func findOne(names []string, isEnough func([]string) (bool, error)) (string, error) {
	isConfirmed := false
	for len(names) > 1 {
		half := len(names) / 2
		enough, err := isEnough(names[:half])
		if err != nil {
			return "", err
		}
		if isConfirmed = enough; enough {
			names = names[:half]
		} else {
			names = names[half:]
		}
	}
	if len(names) == 0 {
		return "", nil
	}
	if !isConfirmed {
		if enough, err := isEnough(names); !enough {
			return "", err
		}
	}
	return names[0], nil
}

// amongNamedPackages is for a job with no known green day. It tries older versions of the
// packages that the failure names, or that the files in its trace do.
func (r *repairer) amongNamedPackages(ctx context.Context) (*suspectRelease, error) {
	// A checker that complained back then too has found a fault in the code. An older one would only overlook it.
	isCheckers := r.red.needsTidying() || r.red.category() == record.CategoryType
	if isCheckers && r.wasRedBefore {
		return nil, nil
	}
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return nil, err
	}
	defer sources.Close()
	for _, suspect := range namedReleases(r.red, sources) {
		versions := r.versionsOf(ctx, suspect)
		for _, i := range olderReleases(versions, suspect.Version) {
			r.Workspace.Progress(fmt.Sprintf("trying %s %s", suspect.Name, versions[i]))
			run, err := r.runWith(ctx, egress.Releases{Ceilings: map[string]string{suspect.Name: versions[i]}})
			if err != nil {
				return nil, err
			}
			if run.Green() {
				return &suspectRelease{suspect, versions[i]}, nil
			}
			// A lockfile or a range rules this version out, and so any older one.
			if downloadsOf(run)[suspect.Name].Version != versions[i] {
				break
			}
		}
	}
	return nil, nil
}

// installerChatter matches the lines in which pip and Cargo name every package, whatever failed.
var installerChatter = lazy.Regexp(`(?m)^.*\b(Collecting|Downloading|Using cached|Installing collected packages:|Successfully installed|Requirement already satisfied:|` +
	`Adding|Downloaded|Compiling|Checking) .*$`)

func namedReleases(a *attempt, sources *sourceFiles) (named []ecosystem.Release) {
	var traced strings.Builder
	// What a file imports has no bearing on how it is formatted or linted.
	if !a.needsTidying() {
		for _, place := range sources.places[:min(len(sources.places), 20)] {
			traced.WriteString(clip(sources.read(place.File), 4000))
		}
	}
	downloads := downloadsOf(a)
	for _, text := range []string{a.failure.Cause, installerChatter().ReplaceAllString(testlog.Text(a.failure), ""), traced.String()} {
		text = strings.ToLower(text)
		for _, name := range slices.Sorted(maps.Keys(downloads)) {
			release := downloads[name]
			if !release.TestPackages.Has(name) && !slices.Contains(named, release) && release.IsNamedIn(text) {
				named = append(named, release)
			}
		}
	}
	return named[:min(len(named), maxNamedPackages)]
}

// versionsOf lists a package's releases, oldest first. It is empty if the registry does not answer.
func (r *repairer) versionsOf(ctx context.Context, release ecosystem.Release) []string {
	versions, _ := release.Versions(ctx, r.Workspace.Get, r.Workspace.Registry(release.Registry), release.Name)
	anyVersion, _ := semver.NewConstraint("*")
	return ecosystem.Allowed(ecosystem.Requirement{Allowed: anyVersion}, versions)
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

// narrowVersions moves a suspect's good and bad versions together until they are neighbours.
func (r *repairer) narrowVersions(ctx context.Context, suspect *suspectRelease) error {
	versions := r.versionsOf(ctx, suspect.Release)
	good, bad := slices.Index(versions, suspect.good), slices.Index(versions, suspect.Version)
	for good >= 0 && bad-good > 1 {
		middle := (good + bad) / 2
		r.Workspace.Progress(fmt.Sprintf("trying %s %s", suspect.Name, versions[middle]))
		passes, err := r.passesWith(ctx, map[string]string{suspect.Name: versions[middle]})
		switch {
		case err != nil:
			return err
		case passes:
			good, suspect.good = middle, versions[middle]
		default:
			bad, suspect.Version = middle, versions[middle]
		}
	}
	return nil
}
