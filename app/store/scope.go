package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// With more repositories than this, rows are filtered as they are read, and not looked up one repository at a time.
const manyRepos = 256

// Scope is the repositories that a query may show. The zero value has none.
type Scope struct {
	All bool
	// Public takes the public repositories in place of Repos.
	Public bool
	Repos  []int64
}

// Only returns the scope of one repository.
func Only(repoID int64) Scope { return Scope{Repos: []int64{repoID}} }

// Has reports whether a repository is in the scope.
func (scope Scope) Has(repoID int64, private bool) bool {
	if scope.Public {
		return !private
	}
	return scope.All || slices.Contains(scope.Repos, repoID)
}

// on returns the condition on a column of repository IDs, for [scoped] to run.
func (scope Scope) on(column string) string {
	switch {
	case scope.Public:
		return column + " IN (SELECT id FROM repositories WHERE NOT private)"
	case scope.All:
		return "true"
	case len(scope.Repos) > manyRepos:
		// This hides the list from the planner, which would otherwise weigh each of its IDs for longer than the query runs.
		return "coalesce(" + column + " = ANY (@scope), false)"
	}
	return column + " = ANY (@scope)"
}

// scoped plans its query anew each time, since the best plan for a scope of two
// repositories is the worst for one of two thousand.
func scoped[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], scope Scope, sql string, args pgx.NamedArgs) ([]T, error) {
	if args == nil {
		args = pgx.NamedArgs{}
	}
	args["scope"] = scope.Repos
	return collect(ctx, s, scan, sql, pgx.QueryExecModeCacheDescribe, args)
}

// first returns a list's first row, or [ErrNotFound].
func first[T any](rows []T, err error) (row T, _ error) {
	if err != nil {
		return row, err
	}
	if len(rows) == 0 {
		return row, ErrNotFound
	}
	return rows[0], nil
}
