// Package lookup asks GitHub and OSV for the facts that the online rules need.
// It is the binary's own and promises no stable API, apart from the types that
// engine.Lookup exposes.
package lookup

import (
	"context"
	"errors"
)

// Source answers questions about other repositories and about packages. A
// repository is named as owner/name. Calls may be concurrent.
type Source interface {
	// Archived reports whether a repository is read-only.
	Archived(ctx context.Context, repo string) (bool, error)
	// Refs lists a repository's tags and branches.
	Refs(ctx context.Context, repo string) (Refs, error)
	// Contains reports whether a commit is in the history of another.
	Contains(ctx context.Context, repo, tip, commit string) (bool, error)
	// Commit returns the commit that the hash of an annotated tag points at. Any other hash is returned as it is.
	Commit(ctx context.Context, repo, hash string) (string, error)
	// File reads a file at a ref.
	File(ctx context.Context, repo, ref, path string) ([]byte, error)
	// Advisories returns, for each package in turn, what is known to be wrong with it.
	Advisories(ctx context.Context, packages []Package) ([][]Advisory, error)
}

// ErrNotFound means that a thing does not exist, or that the token may not see it.
var ErrNotFound = errors.New("not found, or not visible to the token")

// Refs maps the names of tags and branches to their commits.
type Refs struct {
	Tags, Branches map[string]string
	// Truncated is set when the repository has more than were listed.
	Truncated bool
}

// Actions is the ecosystem of GitHub Actions. All others have OSV's names.
const Actions = "GitHub Actions"

// Package is one version of a package.
type Package struct{ Ecosystem, Name, Version string }

// Advisory is a published weakness.
type Advisory struct {
	ID, Summary string
	// Severity is low, medium, high or critical, or "" when the advisory gives none.
	Severity string
	// Fixed lists the versions that mend it.
	Fixed []string
}
