package store

import "slices"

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

// On returns the SQL condition on a column of repository IDs. The query must pass Repos as @scope.
func (scope Scope) On(column string) string {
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
