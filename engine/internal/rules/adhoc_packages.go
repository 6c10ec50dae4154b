package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var adhocPackages = Rule{
	ID: "adhoc-packages", Agent: record.SupplyChain,
	Title:   "A package is installed outside any lockfile",
	Why:     "Its dependencies are chosen afresh on each run, so a release that is compromised today runs here today.",
	Advice:  "Add it to a manifest, commit the lockfile, and install from that, as with `npm ci` or `bundle install`.",
	Grading: "Low. It covers npm, Yarn, pnpm, gem and Bundler. Local paths and archives are let pass.",
	step: func(p *pass, step *flow.Step) {
		for _, c := range step.Commands() {
			if packages := namedPackages(c); len(packages) > 0 {
				p.report(hit{
					at: step.Script.Pos(c.Stmt.Pos()), severity: record.Low, subject: c.Program + " " + withoutVersion(packages[0]),
					message: code(packages[0]) + " is installed by name, with no lockfile.",
				})
			}
		}
	},
}

// namedPackages returns the registry packages that a command installs by name.
func namedPackages(c *shell.Command) []string {
	var verbs []string
	switch c.Program {
	case "npm", "pnpm":
		verbs = []string{"install", "i", "add"}
	case "yarn", "bundle":
		verbs = []string{"add"}
	case "gem":
		verbs = []string{"install"}
	default:
		return nil
	}
	var packages []string
	installing := false
	for i, arg := range c.Args {
		isValue := i > 0 && oneOf(c.Args[i-1], "--prefix", "--filter", "-F", "-w", "--workspace", "-C", "--dir", "--cwd", "--registry",
			"--omit", "--include", "--loglevel", "--cache", "--reporter", "--store-dir", "-v", "--version")
		switch {
		case arg == "" || arg[0] == '-' || isValue, arg == "global" && !installing:
		case !installing && !slices.Contains(verbs, arg):
			return nil
		case !installing:
			installing = true
		case !strings.ContainsRune("./~$", rune(arg[0])) && !containsAny(arg, ".tgz", ".gem", "file:"):
			packages = append(packages, arg)
		}
	}
	return packages
}

func withoutVersion(name string) string {
	if at := strings.LastIndexByte(name, '@'); at > 0 {
		return name[:at]
	}
	return name
}
