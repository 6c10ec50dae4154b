package repair

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/manifest"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxPinnedPackages = 3
	maxOlderReleases  = 5
)

var (
	// brokenInterface is how code fails when a dependency has changed under it.
	brokenInterface = lazy.Regexp(`ImportError|ModuleNotFoundError|AttributeError|TypeError|DeprecationWarning|ERR_REQUIRE_ESM|ERR_PACKAGE_|` +
		`does not provide an export|Cannot use import statement|Unexpected token 'export'|error TS2\d+|error\[E0\d+\]|requires rustc|Cannot find module`)
	installedPython = lazy.Regexp(`-packages/([A-Za-z][\w-]*)|(?:from|module|named) '([A-Za-z]\w*)`)
)

// A pin is a package that the job installed at the newest release that its range allows.
type pin struct {
	manifest.Requirement
	project *manifest.Project
	// file is where the bound goes. An indirect package has no line there yet.
	file, version string
	indirect      bool
}

// pinBack keeps out a release that broke code which had not changed.
func (r *repairer) pinBack(ctx context.Context, sources *sourceFiles) error {
	pins := suspectReleases(r.red, sources)
	if len(pins) == 0 {
		return nil
	}
	// Where the base passes with today's releases, the author's code is to blame, unless the author changed a range.
	authors, err := r.authorsHunks(ctx)
	if err != nil {
		return err
	}
	if base, err := r.base(); err != nil || base == basePasses && !slices.ContainsFunc(authors, func(h hunk) bool { return isManifest(h.Name) }) {
		return err
	}
	for _, p := range pins[:min(len(pins), maxPinnedPackages)] {
		versions, err := p.project.Versions(ctx, r.Workspace.Get, r.Workspace.Registry(p.project.Registry), p.Name)
		if err != nil {
			continue
		}
		allowed := manifest.Allowed(p.Requirement, versions)
		for _, i := range olderReleases(allowed, p.version) {
			tree, err := r.red.tree.With(ctx, map[string]string{p.file: p.edit(sources.read(p.file), allowed[i], allowed[i+1])})
			if err == nil {
				err = r.offer(ctx, candidate{
					tree: tree, name: fmt.Sprintf("pinning %s below %s", p.Name, allowed[i+1]), source: record.SourceFixer, kind: changesDependencies,
					caveat: fmt.Sprintf("The job fails with %s %s. The pin keeps that release out, and does not make the code work with it.", p.Name, p.version),
				})
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// olderReleases picks the release before this one, the last of the two minor lines before it, and then the last of each major line.
func olderReleases(sorted []string, current string) (picks []int) {
	minors := 0
	for i := slices.Index(sorted, current) - 1; i >= 0 && len(picks) < maxOlderReleases; i-- {
		this, next := semver.MustParse(sorted[i]), semver.MustParse(sorted[i+1])
		newMinor := this.Minor() != next.Minor()
		if len(picks) == 0 || this.Major() != next.Major() || newMinor && (minors < 2 || this.Major() == 0) {
			picks = append(picks, i)
		}
		if newMinor {
			minors++
		}
	}
	return picks
}

// suspectReleases lists the unlocked packages that the failure names, or that the files in its trace do.
func suspectReleases(a *attempt, sources *sourceFiles) (pins []pin) {
	if !brokenInterface().MatchString(a.output()) {
		return nil
	}
	output, traced := strings.ToLower(a.output()), ""
	for _, place := range sources.places[:min(len(sources.places), 20)] {
		traced += strings.ToLower(clip(sources.read(place.File), 4000))
	}
	for _, call := range a.calls {
		project := installedBy(a, sources, call)
		if project == nil || project.Lockfile != "" {
			continue
		}
		add := func(p pin, text string) {
			module := strings.ToLower(p.Name)
			for known, distribution := range distributions {
				if strings.EqualFold(distribution, p.Name) {
					module = strings.ToLower(known)
				}
			}
			named := regexp.MustCompile(`\b` + strings.ReplaceAll(regexp.QuoteMeta(module), "-", "[-_]") + `\b`).MatchString(text)
			p.project, p.version = project, fetchedVersion(a, p.Name)
			if named && p.version != "" && !isTestTool(module) && !slices.ContainsFunc(pins, func(other pin) bool { return strings.EqualFold(other.Name, p.Name) }) {
				pins = append(pins, p)
			}
		}
		direct := func(text string) {
			for _, required := range project.Requirements {
				add(pin{Requirement: required, file: required.At.File.Path}, text)
			}
		}
		// The package that a Python trace ends in is often one that only another package asks for.
		if file := project.Requirements[0].At.File.Path; requirementsName().MatchString(file) {
			for _, match := range slices.Backward(installedPython().FindAllStringSubmatch(a.output(), -1)) {
				name := match[1] + match[2]
				if anyVersion, _ := semver.NewConstraint("*"); !slices.ContainsFunc(project.Requirements, func(r manifest.Requirement) bool { return strings.EqualFold(r.Name, name) }) {
					add(pin{Requirement: manifest.Requirement{Name: name, Allowed: anyVersion}, file: file, indirect: true}, output)
				}
			}
		}
		direct(output)
		direct(traced)
	}
	return pins
}

func installedBy(a *attempt, sources *sourceFiles, call *watch.Call) *manifest.Project {
	dir, inside := a.inRepo(call.Dir, ".")
	for _, argv := range [][]string{call.Tool(), call.Argv} {
		if project := manifest.Installed(sources, dir, argv); inside && project != nil && len(project.Requirements) > 0 && project.Registry != "go" {
			return project
		}
	}
	return nil
}

func isTestTool(name string) bool {
	return slices.Contains([]string{"pytest", "pluggy", "jest", "mocha", "vitest", "coverage"}, name)
}

func fetchedVersion(a *attempt, name string) (version string) {
	file := manifest.FileOf(name)
	for _, step := range a.Steps {
		for _, request := range step.Requests {
			if match := file.FindStringSubmatch(request.URL); match != nil && request.Status/100 == 2 {
				version = match[1]
			}
		}
	}
	return version
}

// edit returns the manifest with the package held at good, or below bad.
func (p pin) edit(text, good, bad string) string {
	if p.indirect {
		return strings.TrimRight(text, "\n") + "\n" + p.Name + "<" + bad + "\n"
	}
	name := regexp.QuoteMeta(p.Name)
	pattern, replacement := `(?m)((?:^|["'])\s*`+name+`(?:\[[^\]]*\])?)((?:\s*,?\s*[<>=!~]=?\s*[\d.*]+)*)(\s*(?:$|["'#]))`, "${1}${2},<"+bad+"${3}"
	switch path.Base(p.file) {
	case "package.json":
		pattern, replacement = `("`+name+`"\s*:\s*")[^"]*`, "${1}"+good
	case "Cargo.toml":
		pattern, replacement = `(?m)^(`+name+`\s*=\s*(?:\{.*version\s*=\s*)?")[^"]*`, "${1}="+good
	}
	// The search starts at the requirement's own line, as its name may stand elsewhere too.
	lines := strings.SplitAfter(text, "\n")
	line := &lines[min(p.At.Line, len(lines))-1]
	*line = regexp.MustCompile(pattern).ReplaceAllString(*line, replacement)
	*line = regexp.MustCompile(`(`+name+`(?:\[[^\]]*\])?),<`).ReplaceAllString(*line, "${1}<")
	return strings.Join(lines, "")
}
