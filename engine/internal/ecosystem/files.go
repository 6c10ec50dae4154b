package ecosystem

import (
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// Files holds the name patterns that give a path its roles. A path can have several:
// conftest.py is source, test and settings.
type Files struct {
	// Tests are files of tests, and TestFolders hold nothing but tests and what they use.
	Tests, TestFolders Words
	// Settings are files and folders that decide what is checked, and how. A module that
	// a runner would load in place of its own counts too.
	Settings Words
	// Scripts may be what a job runs as its check.
	Scripts Words
	// Foreign folders hold other people's code, and Output folders what tools write.
	Foreign, Output Words
	Manifests       []Manifest
	Lockfiles       []Lockfile
}

func anyFiles(test func(*Files) bool) bool {
	return slices.ContainsFunc(all, func(e *Ecosystem) bool { return test(&e.Files) })
}

// IsTest reports whether a file is a test or belongs to tests.
func IsTest(name string) bool {
	folders := strings.Split(path.Dir(name), "/")
	return anyFiles(func(f *Files) bool { return f.Tests.match(name) || slices.ContainsFunc(folders, f.TestFolders.match) })
}

var (
	expectedOutput = lazy.Regexp(`(?i)(?:^|[/._-])(?:expected|expect|golden|snapshots?|snap|approved|baselines?)(?:$|[/._-])|\.(?:out|stdout|stderr|ambr)$`)
	// outputOfTest names an expected output only among tests.
	outputOfTest = lazy.Regexp(`(?i)[/._-](?:output|want)(?:\.\w+)?$`)
	fixture      = lazy.Regexp(`(?i)(?:^|[/._-])fixtures?(?:$|[/._-])`)
)

// IsExpectedOutput reports whether a file is named like one that a test compares its result with.
func IsExpectedOutput(name string) bool {
	return !IsSource(name) && (expectedOutput().MatchString(name) || IsTest(name) && outputOfTest().MatchString(name))
}

// HoldsExpectations reports whether a file says what the code should do: a test, or an output that one compares with.
func HoldsExpectations(name string) bool {
	return IsTest(name) || IsExpectedOutput(name) || !IsSource(name) && fixture().MatchString(name)
}

// IsPipeline reports whether a file is read by the CI service, or holds Pipeproof's own settings.
func IsPipeline(name string) bool {
	return strings.HasPrefix(name, ".github/workflows/") || strings.HasPrefix(name, ".github/actions/") ||
		name == ".github/pipeproof.yml" || name == ".gitlab-ci.yml"
}

// IsSettings reports whether a file, or a folder above it, sets up a test runner, a linter or a task runner.
func IsSettings(name string) bool {
	parts := strings.Split(name, "/")
	return anyFiles(func(f *Files) bool { return slices.ContainsFunc(parts, f.Settings.match) })
}

// IsScript reports whether a file's name marks it as a script.
func IsScript(name string) bool {
	return anyFiles(func(f *Files) bool { return f.Scripts.match(name) })
}

// IsManifest reports whether a file is one in which a project asks for packages.
func IsManifest(name string) bool { return manifestOf(name) != nil }

// ListsDependencies reports whether a file is a manifest or a lockfile.
func ListsDependencies(name string) bool { return IsManifest(name) || lockfileOf(name) != nil }

// DecidesChecks reports whether a change to a file can change what a job checks, with the code and its tests left alone.
func DecidesChecks(name string) bool {
	return IsPipeline(name) || IsSettings(name) || IsScript(name) || IsManifest(name)
}

// IsVendored reports whether a file is a committed copy of a dependency, which a package manager writes.
func IsVendored(name string) bool { return strings.Contains("/"+name, "/vendor/") }

// IsForeignFolder reports whether a folder of this name holds code that is not the project's own.
func IsForeignFolder(base string) bool {
	return anyFiles(func(f *Files) bool { return f.Foreign.match(base) })
}

// OutputFolders lists the patterns of the folders that tools write, and that no patch should hold.
func OutputFolders() (patterns []string) {
	for _, e := range all {
		patterns = append(patterns, e.Files.Output.List()...)
	}
	return patterns
}

// IsProse reports whether a file is written for people to read.
func IsProse(name string) bool { return Words("*.md *.rst *.adoc").match(name) }
