// Package listing takes releases out of a registry's list of a package's versions, so that
// an install picks what it would have picked on an earlier day.
package listing

import (
	"errors"
	"net/http"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

// Limit says which releases of a package are shown. The zero value shows all.
type Limit struct {
	// Time hides what was published later, and Version hides higher versions.
	Time    time.Time
	Version string
}

// hides takes a zero time for a release whose registry gives none.
func (l Limit) hides(version string, published time.Time) bool {
	isTooNew := !l.Time.IsZero() && published.After(l.Time)
	return isTooNew || l.isAbove(version)
}

func (l Limit) isAbove(version string) bool {
	if l.Version == "" || version == l.Version {
		return false
	}
	this, err := semver.NewVersion(version)
	ceiling, badCeiling := semver.NewVersion(l.Version)
	cannotBeCompared := err != nil || badCeiling != nil
	return cannotBeCompared || this.GreaterThan(ceiling)
}

// Get reads a path below the registry's address. It fails unless the status is 200.
type Get func(method, path, accept string) ([]byte, http.Header, error)

// A Request asks for one package's list.
type Request struct {
	// Path lies below the registry's address, and is not escaped. Accept is the client's header.
	Path, Accept string
	Limit        Limit
	Get          Get
}

// A Page is a list without its hidden releases.
type Page struct {
	ContentType string
	Body        []byte
}

// ErrUndated means that the registry does not say when its releases were made.
var ErrUndated = errors.New("the registry gives no dates")

// A Format is how one kind of registry lists versions.
type Format struct {
	// Package returns the name of the package whose list a path is, or "" for any other path.
	Package func(path string) string
	Filter  func(Request) (Page, error)
}

// Formats are by the kind of registry.
var Formats = map[registry.Kind]Format{
	registry.PyPI:  {pythonPackage, filterPython},
	registry.NPM:   {npmPackage, filterNPM},
	registry.Go:    {goModule, filterGo},
	registry.Cargo: {crate, filterCrate},
	registry.Maven: {mavenArtifact, filterMaven},
}
