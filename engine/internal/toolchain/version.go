package toolchain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// A request is a version as a workflow writes it, made exact enough to choose by.
type request struct {
	// allowed is nil when the text names no version that could exist.
	allowed *semver.Constraints
	// floating asks for the newest there is, and oldStable for the line before it.
	floating, oldStable bool
	// variant is a build that is not the ordinary release: nightly, pypy and so on.
	variant string
	text    string
	// ceiling, when set, is the newest line that may be taken.
	ceiling *semver.Version
}

var (
	dotted   = lazy.Regexp(`\d+(\.\d+){0,2}`)
	released = lazy.Regexp(`^\d+(\.\d+)*$`)
	variants = lazy.Regexp(`^(nightly|beta)(-[\d-]+)?$|^(pypy|graalpy)-?([\d.]*).*$|^([\d.]+)(t)(-dev)?$`)
)

func parseRequest(tool Tool, text string) request {
	text = strings.ToLower(strings.TrimSpace(text))
	var want request
	if m := variants().FindStringSubmatch(text); m != nil {
		want.variant, text = m[1]+m[3]+m[6], m[4]+m[5]
	}
	for _, suffix := range []string{"-dev", "-ea"} {
		text = strings.TrimSuffix(text, suffix)
	}
	text = strings.TrimPrefix(text, "v")
	if toSemver := recipes[tool].toSemver; toSemver != nil {
		text = toSemver(text)
	}
	switch {
	case slices.Contains([]string{"stable", "latest", "current", "oldstable"}, text):
		want.floating, want.oldStable, text = true, text == "oldstable", "*"
	case text == "":
		text = "*"
	}
	want.text = text
	want.allowed, _ = semver.NewConstraint(text)
	return want
}

// nearest widens a request that cannot be met: to the ordinary build, or to any patch.
func (r request) nearest() (request, bool) {
	if r.variant != "" {
		r.variant, r.floating = "", r.text == "*"
		return r, true
	}
	exact, err := semver.StrictNewVersion(r.text)
	if err != nil {
		return r, false
	}
	r.allowed, err = semver.NewConstraint(fmt.Sprintf("%d.%d.x", exact.Major(), exact.Minor()))
	return r, err == nil
}

// sameMajor widens a request to any version with its first number.
func (r request) sameMajor() (request, bool) {
	major, _, _ := strings.Cut(dotted().FindString(r.text), ".")
	allowed, err := semver.NewConstraint(major + ".x")
	return request{allowed: allowed}, major != "" && err == nil
}

// best picks the newest toolchain that fits. Among equals the first wins.
func (r request) best(chains []Toolchain) (Toolchain, bool) {
	chains = slices.DeleteFunc(slices.Clone(chains), func(c Toolchain) bool {
		isTooNew := r.ceiling != nil && lineOf(c.Tool, c.Version).GreaterThan(r.ceiling)
		return isTooNew || r.allowed == nil || c.channel != r.variant || !r.allowed.Check(c.Version)
	})
	slices.SortStableFunc(chains, func(a, b Toolchain) int { return b.Version.Compare(a.Version) })
	for _, chain := range chains {
		if !r.oldStable || chain.Version.Minor() == chains[0].Version.Minor()-1 {
			return chain, true
		}
	}
	return Toolchain{}, false
}

// parseVersion finds the first version in a folder's name or a program's output.
func parseVersion(text string) *semver.Version {
	for _, digits := range dotted().FindAllString(text, -1) {
		if strings.Contains(digits, ".") {
			version, _ := semver.NewVersion(digits)
			return version
		}
	}
	return nil
}
