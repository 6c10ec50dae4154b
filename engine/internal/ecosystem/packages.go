package ecosystem

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Packages says how an ecosystem's dependencies are installed, chosen and published.
type Packages struct {
	// Registry is the egress proxy's name for the kind of registry, and Advisories is OSV's for the ecosystem.
	Registry, Advisories string
	// Installs matches a command that installs a project's dependencies.
	Installs func() *regexp.Regexp
	// InstallsOwnCode matches a command that builds or copies the project's sources, so that later steps may use the copy.
	InstallsOwnCode func() *regexp.Regexp
	// Requirements returns those of the project in dir, for the command that installs them.
	Requirements func(files fs.FS, dir string, argv []string) []Requirement
	// Versions lists a package's releases that were not withdrawn.
	Versions func(ctx context.Context, get Get, registry, name string) ([]string, error)
	// Pin returns a shell command that makes the project use these versions, and
	// variables for every later script that do.
	Pin func(versions map[string]string) (command string, env map[string]string)
	// PicksLowest is set where a new release never changes what is installed.
	PicksLowest bool
	// LockingManifests serve as lockfiles too.
	LockingManifests Words
	// InstallFolders hold installed packages, and DownloadFolders only what was fetched.
	InstallFolders, DownloadFolders Words
	// Publish lists the commands that upload a release. TrustedPublishing is set where the public registry can trust a workflow in place of a token.
	Publish           Commands
	TrustedPublishing bool

	// Modules maps the name that code imports to that of its package, where they differ.
	Modules map[string]string
	// Download matches the URL of a released file. Its groups are the package's name and its version.
	Download func() *regexp.Regexp
	// NormalName is set where one package's name can be spelt in several ways.
	NormalName func(name string) string
	// TestPackages are in the trace of any failed test, or start it, and so are no suspects.
	TestPackages Words
	// Undeclared is set where a missing dependency can be added.
	Undeclared *Undeclared
}

// Undeclared says how to add a package that the code imports and no manifest lists.
type Undeclared struct {
	// Missing matches the error. Its group is the module's name.
	Missing func() *regexp.Regexp
	// Import is a Perl-style pattern for a line that imports the module NAME.
	Import string
	// Add returns false when the job gives it no way to add the package.
	Add func(job Job, module string) (Addition, bool)
}

// Job is what a job was seen to do before it failed.
type Job struct {
	Calls []Call
	// Root is the repository's folder in the sandbox, and Has says whether a path below it is a file.
	Root string
	Has  func(name string) bool
	// OnlyTestsImport is set when nothing but tests imports the missing module.
	OnlyTestsImport bool
}

// Call is one command of a [Job].
type Call struct {
	// Dir is below the job's root.
	Dir  string
	Argv []string
	// Program does the work, with Args. Manager is the package manager that the call is or is launched by, if any.
	Program, Manager string
	Args             []string
}

// Addition is a script to run in the place of one of a job's calls, which is given by its index.
type Addition struct {
	Script
	Args []string
	Call int
}

// lastCall returns the index of the last call that passes a test, or -1.
func (j Job) lastCall(test func(Call) bool) int {
	for i, call := range slices.Backward(j.Calls) {
		if test(call) {
			return i
		}
	}
	return -1
}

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

// Project is what one command installs.
type Project struct {
	*Packages
	Dir          string
	Requirements []Requirement
	// Lockfile is the committed one that the command heeds, or "".
	Lockfile string
}

// Installed returns the project that a command in dir installs, or nil.
func Installed(files fs.FS, dir string, argv []string) *Project {
	for _, e := range all {
		if e.Packages.Installs == nil || !e.Packages.Installs().MatchString(commandText(argv)) {
			continue
		}
		project := &Project{Packages: &e.Packages, Dir: dir, Requirements: e.Packages.Requirements(files, dir, argv)}
		if lockfile := LockfileFor(Program(argv[0])); lockfile != nil {
			name := path.Join(dir, lockfile.Name())
			if info, err := fs.Stat(files, name); err == nil && !info.IsDir() {
				project.Lockfile = name
			}
		}
		if len(project.Requirements) > 0 || project.Lockfile != "" {
			return project
		}
	}
	return nil
}

// InstallsOwnCode reports whether a command builds or copies the project's sources, so that later steps may use the copy.
func InstallsOwnCode(argv []string) bool {
	const leavesNoCopy Words = "-e --noEmit"
	return !leavesNoCopy.AnyIn(argv) && slices.ContainsFunc(all, func(e *Ecosystem) bool {
		return e.Packages.InstallsOwnCode != nil && e.Packages.InstallsOwnCode().MatchString(commandText(argv))
	})
}

// PublishCommands lists the commands that upload a release to a registry.
func PublishCommands() (commands []string) {
	for _, e := range all {
		commands = append(commands, e.Packages.Publish.List()...)
	}
	return commands
}

func commandText(argv []string) string {
	return strings.Join(append([]string{Program(argv[0])}, argv[1:]...), " ")
}

// Disagree returns the lockfile's text, changed so that it does not match the manifest. It is unchanged where no way is known.
func (p *Project) Disagree(lock string) string {
	lockfile := lockfileOf(p.Lockfile)
	if lockfile == nil || lockfile.Disagree == nil {
		return lock
	}
	return lockfile.Disagree(lock, p.Requirements)
}

// eachVersion fills a format with each package's name and version, and joins the results.
func eachVersion(versions map[string]string, format string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		fmt.Fprintf(&text, format, name, versions[name])
	}
	return text.String()
}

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

// A Release is one version of a package, whose name is in its normal form.
type Release struct {
	*Packages
	Name, Version string
}

// Downloaded returns the release whose file a URL names.
func Downloaded(address string) (Release, bool) {
	address, _ = url.PathUnescape(address) // one that is malformed names nothing
	for _, e := range all {
		if e.Packages.Download == nil || strings.Contains(address, "/@v/") { // Go's archives look like Python's
			continue
		}
		if match := e.Packages.Download().FindStringSubmatch(address); match != nil && safeName().MatchString(match[1]) {
			return Release{&e.Packages, e.Packages.Normal(match[1]), match[2]}, true
		}
	}
	return Release{}, false
}

// Normal returns the spelling of a name that the registry uses.
func (p *Packages) Normal(name string) string {
	if p.NormalName == nil {
		return name
	}
	return p.NormalName(name)
}

// IsNamedIn reports whether a text in lower case has the name by which code imports the package.
func (r Release) IsNamedIn(text string) bool {
	module := r.Name
	for known, distribution := range r.Modules {
		if r.Normal(distribution) == r.Name {
			module = strings.ToLower(known)
		}
	}
	return regexp.MustCompile(`(?:^|\W)` + strings.ReplaceAll(regexp.QuoteMeta(module), "-", "[-_]") + `\b`).MatchString(text)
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

func openManifest(files fs.FS, dir, name string) *pipeline.File {
	data, _ := pipeline.ReadFile(files, path.Join(dir, name)) // what is missing requires nothing
	file, err := pipeline.NewFile(path.Join(dir, name), data)
	if err != nil {
		return &pipeline.File{}
	}
	return file
}
