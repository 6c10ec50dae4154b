package ecosystem

import (
	"iter"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Lockfile is a kind of file in which a package manager keeps the versions that it chose.
type Lockfile struct {
	// Names has the usual name first.
	Names Words
	// Manager is the program that heeds it.
	Manager string
	// Refresh brings it in line with its manifest, and upgrades nothing else.
	Refresh Script
	// Required is set where the manager does not work without one.
	Required bool
	// TidyCommands are the manager's subcommands that a job runs to see whether the lockfile changes.
	TidyCommands Words
	// StrictFlag keeps the ResolvingCommands from choosing other versions.
	StrictFlag        string
	ResolvingCommands Words
	Exact             VersionReader
	// Disagree changes it so that it does not match its manifest.
	Disagree func(text string, requirements []Requirement) string
}

// Name is the lockfile's usual name.
func (l *Lockfile) Name() string { return l.Names.List()[0] }

// Script is shell text, with the name that a report gives it.
type Script struct{ Name, Text string }

// A VersionReader calls add with each package in a file, and the line that gives its version.
type VersionReader func(file *pipeline.File, add addVersion) error

type addVersion = func(name, version string, line int)

func findLockfile(test func(Lockfile) bool) *Lockfile {
	for _, e := range all {
		if i := slices.IndexFunc(e.Files.Lockfiles, test); i >= 0 {
			return &e.Files.Lockfiles[i]
		}
	}
	return nil
}

func lockfileOf(name string) *Lockfile {
	return findLockfile(func(l Lockfile) bool { return l.Names.match(name) })
}

// LockfileFor returns the lockfile that a program heeds, or nil.
func LockfileFor(program string) *Lockfile {
	return findLockfile(func(l Lockfile) bool { return l.Manager != "" && l.Manager == program })
}

// IsLockfile reports whether a file is the lockfile of a known package manager.
func IsLockfile(name string) bool {
	lockfile := lockfileOf(name)
	return lockfile != nil && lockfile.Manager != ""
}

// FixesVersions reports whether a file decides which versions of this ecosystem's packages are installed.
func (e *Ecosystem) FixesVersions(name string) bool {
	return slices.ContainsFunc(e.Files.Lockfiles, func(l Lockfile) bool { return l.Names.match(name) }) || e.Packages.LockingManifests.match(name)
}

// VersionReaderOf returns the reader of a file that names exact versions, and the ecosystem of its packages. Both are nil for any other file.
func VersionReaderOf(name string) (VersionReader, *Ecosystem) {
	for _, e := range all {
		for _, lockfile := range e.Files.Lockfiles {
			if lockfile.Exact != nil && lockfile.Names.match(name) {
				return lockfile.Exact, e
			}
		}
		for _, manifest := range e.Files.Manifests {
			if manifest.Exact != nil && manifest.Names.match(name) {
				return manifest.Exact, e
			}
		}
	}
	return nil, nil
}

// lines numbers a file's lines. Most lockfiles are written by programs, with one fact on a line.
func lines(file *pipeline.File) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for n := 1; n <= file.LineCount(); n++ {
			if !yield(n, file.Line(n)) {
				return
			}
		}
	}
}

func startsSection(line string) bool { return line != "" && line[0] != ' ' }

// packageTables returns a reader of the [[package]] tables of a TOML lockfile. It leaves out those whose source marks them as the project's own.
func packageTables(isOwn func(source string) bool) VersionReader {
	return func(file *pipeline.File, add addVersion) error {
		var name, version, source string
		versionLine, inPackage := 0, false
		endTable := func() {
			if !isOwn(source) {
				add(name, version, versionLine)
			}
			name, version, source = "", "", ""
		}
		for n, line := range lines(file) {
			key, value, _ := strings.Cut(line, " = ")
			value = strings.Trim(value, `"`)
			switch {
			case strings.HasPrefix(line, "["):
				endTable()
				inPackage = line == "[[package]]"
			case inPackage && key == "name":
				name = value
			case inPackage && key == "version":
				version, versionLine = value, n
			case inPackage && key == "source":
				source = value
			}
		}
		endTable()
		return nil
	}
}

var packageTable = lazy.Regexp(`(?m)^\[\[package\]\]\nname = .*\nversion = ".*"\n(source = .*)?`)

// changeOwnVersion makes a TOML lockfile look as it does when the project's version changed without it.
func changeOwnVersion(lock string, _ []Requirement) string {
	for _, entry := range packageTable().FindAllString(lock, -1) {
		if !strings.Contains(entry, "registry") && !strings.Contains(entry, "git") {
			return strings.Replace(lock, entry, strings.Replace(entry, `version = "`, `version = "99`, 1), 1)
		}
	}
	return lock
}
