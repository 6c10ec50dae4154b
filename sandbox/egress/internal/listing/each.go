package listing

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Go's and Maven's lists have no dates, so each version costs a request.
const (
	maxDatedVersions = 500
	lookupsAtOnce    = 8
)

// shownOf returns the versions that a limit leaves. dateOf returns a zero time where it learns nothing.
func shownOf(versions []string, limit Limit, dateOf func(version string) time.Time) (shown []string, err error) {
	dates := make([]time.Time, len(versions))
	if !limit.Time.IsZero() && len(versions) > 0 {
		var lookups errgroup.Group
		lookups.SetLimit(lookupsAtOnce)
		for i := max(0, len(versions)-maxDatedVersions); i < len(versions); i++ {
			lookups.Go(func() error {
				dates[i] = dateOf(versions[i])
				return nil
			})
		}
		_ = lookups.Wait() // none fails
		if !slices.ContainsFunc(dates, func(date time.Time) bool { return !date.IsZero() }) {
			return nil, ErrUndated
		}
	}
	for i, version := range versions {
		if !limit.hides(version, dates[i]) {
			shown = append(shown, version)
		}
	}
	return shown, nil
}
