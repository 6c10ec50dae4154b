package toolchain

import (
	"context"
	"fmt"
	"time"

	"github.com/Masterminds/semver/v3"
)

// FindAsOf is [Store.Find] for an earlier day: an alias or a range means what it meant then. A zero time is now.
func (s *Store) FindAsOf(ctx context.Context, tool Tool, version string, then time.Time) (Toolchain, error) {
	if then.IsZero() {
		return s.Find(ctx, tool, version)
	}
	if resolve := recipes[tool].aliasAt; resolve != nil {
		version = resolve(version, then)
	}
	want := parseRequest(tool, version)
	want.ceiling = s.newestLineAt(ctx, tool, want, then)
	if want.ceiling == nil {
		return s.Find(ctx, tool, version)
	}
	chain, err := s.find(ctx, tool, want)
	if err != nil {
		// A job may have asked for a version before its release.
		chain, err = s.Find(ctx, tool, version)
	}
	wantsNewestLine := want.floating && !want.oldStable
	if err == nil && wantsNewestLine && !lineOf(tool, chain.Version).Equal(want.ceiling) {
		chain.Near, chain.Mismatch = false, fmt.Sprintf("%s %s ran, and on %s %q meant %d.%d, which is not to be had",
			tool, chain.Version, then.Format(time.DateOnly), version, want.ceiling.Major(), want.ceiling.Minor())
	}
	return chain, err
}

// newestLineAt goes by the tool's calendar, or else by the days on which conda-forge built it. It may be nil.
func (s *Store) newestLineAt(ctx context.Context, tool Tool, want request, then time.Time) (newest *semver.Version) {
	if calendar := recipes[tool].lineAt; calendar != nil {
		return calendar(then)
	}
	if !want.floating {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offered, _ := s.onCondaForge(ctx, tool) // Find reports it
	for _, chain := range offered {
		line := lineOf(tool, chain.Version)
		isNewer := newest == nil || line.GreaterThan(newest)
		if isNewer && !chain.built.After(then) {
			newest = line
		}
	}
	return newest
}

// lineOf drops the numbers that only count a line's updates.
func lineOf(tool Tool, version *semver.Version) *semver.Version {
	if recipes[tool].majorLines {
		return newLine(int(version.Major()), 0)
	}
	return newLine(int(version.Major()), int(version.Minor()))
}

func newLine(major, minor int) *semver.Version {
	return semver.New(uint64(max(major, 0)), uint64(max(minor, 0)), 0, "", "")
}

// releasesSince counts the releases that come every so many months after one on a known day.
func releasesSince(year int, month time.Month, day, everyMonths int, then time.Time) int {
	months := 12*(then.Year()-year) + int(then.Month()-month)
	if then.Day() < day {
		months--
	}
	return months / everyMonths
}
