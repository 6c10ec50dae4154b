// Package manifest knows what attacks and repairs need of npm, pip, Go and
// Cargo: which versions a project allows, which exist, and how to choose one.
package manifest

import (
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
)

// Requirement is a direct dependency that the project needs in order to run.
type Requirement struct {
	Name    string
	Allowed *semver.Constraints
	// Floor is set when the manifest names a lowest version, and so promises that it works.
	Floor bool
	At    pipeline.Pos
}

// Get reads a URL.
type Get func(ctx context.Context, url, accept string) ([]byte, error)

// Ecosystem is one family of package managers.
type Ecosystem struct {
	// Registry is the kind of registry that it asks.
	Registry string
	// Versions lists a package's releases that were not withdrawn.
	Versions func(ctx context.Context, get Get, registry, name string) ([]string, error)
	// Pin returns a shell command that makes the project use these versions, and
	// variables for every later script that do.
	Pin func(versions map[string]string) (command string, env map[string]string)

	installs *regexp.Regexp
	// read returns the requirements of the project in dir, for the command that installs them.
	read func(files fs.FS, dir string, argv []string) []Requirement
	// locks are the lockfiles, by the program that heeds them.
	locks map[string]string
	// disagree changes a lockfile so that it does not match its manifest.
	disagree func(lock string, requirements []Requirement) string
}

var ecosystems = []*Ecosystem{npm, python, golang, cargo}

// Project is what one command installs.
type Project struct {
	*Ecosystem
	Dir          string
	Requirements []Requirement
	// Lockfile is the committed one that the command heeds, or "".
	Lockfile string
}

// Installed returns the project that a command in dir installs, or nil.
func Installed(files fs.FS, dir string, argv []string) *Project {
	program := tool.Program(argv[0])
	command := strings.Join(append([]string{program}, argv[1:]...), " ")
	for _, e := range ecosystems {
		if !e.installs.MatchString(command) {
			continue
		}
		project := &Project{Ecosystem: e, Dir: dir, Requirements: e.read(files, dir, argv)}
		if info, err := fs.Stat(files, path.Join(dir, e.locks[program])); err == nil && !info.IsDir() {
			project.Lockfile = path.Join(dir, e.locks[program])
		}
		if len(project.Requirements) > 0 || project.Lockfile != "" {
			return project
		}
	}
	return nil
}

// Disagree returns the lockfile's text, changed so that it does not match the manifest.
func (p *Project) Disagree(lock string) string { return p.disagree(lock, p.Requirements) }

var release = lazy.Regexp(`^v?\d+(\.\d+){0,2}$`)

// Allowed lists the releases that a requirement admits, oldest first.
func Allowed(r Requirement, versions []string) []string {
	versions = slices.DeleteFunc(slices.Clone(versions), func(text string) bool {
		version, err := semver.NewVersion(text)
		return err != nil || !release().MatchString(text) || !r.Allowed.Check(version)
	})
	slices.SortFunc(versions, func(a, b string) int { return semver.MustParse(a).Compare(semver.MustParse(b)) })
	return slices.Compact(versions)
}

// FileOf matches the URL of a package's file in any of the registries. Its group is the version.
func FileOf(name string) *regexp.Regexp {
	// Go marks a capital letter with an exclamation mark, and Python's files swap punctuation.
	var base strings.Builder
	for _, r := range path.Base(name) {
		if strings.ContainsRune("-_.", r) {
			base.WriteString("[-_.]")
		} else {
			base.WriteString("!?" + regexp.QuoteMeta(string(r)))
		}
	}
	return regexp.MustCompile(`(?i)/` + base.String() + `(?:-|/|/@v/)(v?\d+(?:\.\d+)*)(?:-(?:py|cp|pp)\d[^/]*\.whl|\.tar\.gz|\.tgz|\.zip|\.crate|/download)$`)
}

// requirementIn makes a requirement, placed on the first line of the manifest that matches.
func requirementIn(file *pipeline.File, name, constraint, linePattern string) (Requirement, bool) {
	allowed, err := semver.NewConstraint(constraint)
	line, badText := regexp.Compile(linePattern)
	if err != nil || badText != nil || !safeName().MatchString(name) {
		return Requirement{}, false
	}
	at := line.FindStringIndex(file.Text)
	if at == nil {
		return Requirement{}, false
	}
	return Requirement{Name: name, Allowed: allowed, Floor: !allowed.Check(semver.New(0, 0, 0, "", "")), At: file.PosOf(at[0])}, true
}

// safeName holds for names that need no quoting in a shell or a URL.
var safeName = lazy.Regexp(`^@?\w[\w.~-]*(/\w[\w.~-]*)*$`)

func open(files fs.FS, dir, name string) *pipeline.File {
	data, _ := pipeline.ReadFile(files, path.Join(dir, name)) // what is missing requires nothing
	file, err := pipeline.NewFile(path.Join(dir, name), data)
	if err != nil {
		return &pipeline.File{}
	}
	return file
}
