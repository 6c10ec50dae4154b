// Package registry finds the package registries of this machine. None is named
// in the code: a configured one is read from its tool's settings, and a default
// one is learned from the tool itself.
package registry

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

// Kind is a family of package managers.
type Kind string

// The kinds.
const (
	Go    Kind = "go"
	GoSum Kind = "go-checksums"
	PyPI  Kind = "python"
	NPM   Kind = "npm"
	Cargo Kind = "cargo"
	Maven Kind = "maven"
	Apt   Kind = "apt"
)

// Registry is one place that packages come from.
type Registry struct {
	Kind Kind
	// URL never holds credentials.
	URL *url.URL
	// Scope is what the registry serves, in its tool's words: an npm scope, a Maven
	// mirrorOf, the name of a Cargo registry, or [Extra]. Empty replaces the default.
	Scope string
	// Authorization is the header that the registry wants, if any.
	Authorization string
}

// Extra is the scope of a registry that is asked besides the main one.
const Extra = "extra"

// AuthorizationFor returns the credentials for a URL on the registry's host, or
// nothing when it lies outside the registry. Python's files lie beside its index.
func (r Registry) AuthorizationFor(u *url.URL) string {
	prefix := strings.TrimSuffix(r.URL.Path, "/")
	if r.Kind == PyPI || r.Kind == Cargo {
		prefix = strings.TrimSuffix(path.Dir("/"+strings.TrimPrefix(prefix, "/")), "/")
	}
	// Servers differ in how they read dots, semicolons and backslashes in a path.
	ambiguous := strings.Contains(u.Path, "/..") || strings.ContainsAny(u.Path, `;\%`)
	inRegistry := u.Scheme == r.URL.Scheme && strings.HasPrefix(u.Path+"/", prefix+"/")
	if ambiguous || !inRegistry {
		return ""
	}
	return r.Authorization
}

var immutablePaths = map[Kind]*regexp.Regexp{
	Go:    regexp.MustCompile(`/@v/v\d+\.\d+\.\d+[^/]*\.(zip|mod)$`),
	PyPI:  regexp.MustCompile(`\.(whl|tar\.gz|zip)(\.metadata)?$`),
	NPM:   regexp.MustCompile(`/-/.+\.tgz$`),
	Cargo: regexp.MustCompile(`(\.crate|/\d+\.\d+\.\d+[^/]*/download)$`),
	Maven: regexp.MustCompile(`\.(jar|pom|module)(\.(sha1|md5|sha256|sha512))?$`),
	Apt:   regexp.MustCompile(`/pool/.+\.deb$`),
}

// Immutable reports whether a URL of the registry names a released file, which never changes.
func (r Registry) Immutable(u *url.URL) bool {
	pattern := immutablePaths[r.Kind]
	return pattern != nil && u.RawQuery == "" && !strings.Contains(u.Path, "SNAPSHOT") && pattern.MatchString(u.Path)
}
