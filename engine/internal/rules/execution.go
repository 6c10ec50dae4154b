package rules

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
)

// runsFiles returns the command of a step that runs an outsider's files, or "" when it only reads them.
func runsFiles(step *flow.Step, intake flow.Intake) (command string, at pipeline.Pos) {
	if step.Uses != nil {
		isTheirAction := step.Uses.Kind == pipeline.Local && intake.Holds(step.Uses.Path)
		buildsTheirCheckout := !intake.Artifact && intake.Dir == "" && buildsWorkspace(step)
		if isTheirAction || buildsTheirCheckout {
			return step.Uses.Node.Value, step.Uses.Node.Pos
		}
		return "", at
	}
	dir := step.Dir()
	for _, c := range step.Commands() {
		if c.Is("cd") || c.Is("pushd") {
			dir = within(dir, append(c.Operands(), "~")[0])
		}
		if step == intake.Step && !c.Stmt.Pos().After(intake.Command.Stmt.Pos()) {
			continue
		}
		file, builds := executed(c)
		runsTheirFile := file != "" && intake.Holds(within(dir, file))
		buildsTheirFolder := builds && intake.Holds(within(dir, c.Value("-C", "--prefix", "--cwd", "--dir")))
		if runsTheirFile || buildsTheirFolder {
			return strings.Join(c.Argv()[:min(2, 1+len(c.Args))], " "), step.Script.Pos(c.Stmt.Pos())
		}
	}
	return "", at
}

// within resolves a path that a script writes against its working directory.
func within(dir, name string) string {
	if name != "" && strings.ContainsRune("/$~", rune(name[0])) {
		return name
	}
	return path.Join(flow.WorkspacePath(dir), name)
}

// executed says which file a command runs, or that it builds whatever is in its folder.
func executed(c *shell.Command) (file string, builds bool) {
	operands := c.Operands()
	first := append(operands, "")[0]
	switch {
	case c.Has("--version", "--help") || strings.HasSuffix(first, "/activate"):
		return "", false
	case strings.Contains(c.Path, "/"):
		return c.Path, false
	case oneOf(c.Program, "sh", "bash", "zsh", "source", ".", "python", "node", "ruby", "perl", "php", "pwsh", "tsx", "ts-node") &&
		!c.Has("-c", "-e", "-p", "-") && first != "":
		return first, false
	case c.Is("pip", "install"), c.Is("uv", "pip", "install"):
		local := slices.IndexFunc(operands, func(arg string) bool { return strings.HasPrefix(arg, ".") && !strings.HasSuffix(arg, ".txt") })
		if local >= 0 {
			name, _, _ := strings.Cut(operands[local], "[")
			return name, false
		}
		return c.Value("-r", "--requirement"), false
	case c.Has("--ignore-scripts"), c.Program == "npm" && c.Has("-g", "--global"):
		return "", false
	case oneOf(c.Program, "yarn", "pnpm", "bun"):
		return "", !oneOf(first, "config", "store", "cache") && !c.Has("-v")
	}
	// A launcher such as `uv run` installs the project first.
	launchedByRun := len(c.Launcher) > 1 && c.Launcher[1] == "run"
	return "", launchedByRun || slices.Contains(c.Launcher, "bundle") || ecosystem.RunsProjectCode(c.Program, first)
}

// buildsWorkspace reports whether a well-known action runs the code in the workspace.
func buildsWorkspace(step *flow.Step) bool {
	switch step.Uses.Name() {
	case "pre-commit/action", "j178/prek-action", "goreleaser/goreleaser-action", "github/codeql-action/autobuild", "cypress-io/github-action",
		"bahmutov/npm-install", "super-linter/super-linter", "github/super-linter", "oxsecurity/megalinter", "reviewdog/action-eslint",
		"andresz1/size-limit-action", "preactjs/compressed-size-action", "azure/static-web-apps-deploy", "actions/jekyll-build-pages":
		return true
	case "ruby/setup-ruby":
		return step.With.Get("bundler-cache").IsTrue()
	case "gradle/gradle-build-action":
		return step.With.Get("arguments") != nil
	case "pnpm/action-setup":
		return step.With.Get("run_install") != nil && !step.With.Get("run_install").IsFalse()
	case "pnpm/setup":
		return !step.With.Get("install").IsFalse()
	case "actions/github-script":
		return containsAny(step.With.Get("script").Text(), `require('./`, `require("./`)
	default:
		return false
	}
}

// execution is an outsider's files being run.
type execution struct {
	intake  flow.Intake
	event   flow.Event
	command string
	at      pipeline.Pos
}

// executionOf finds the first step that runs what an intake brought, on a privileged event.
func executionOf(intake flow.Intake) (execution, bool) {
	if _, privileged := intake.Step.Events.Privileged(); !privileged || !intake.Foreign() {
		return execution{}, false
	}
	steps := stepsAfter(intake.Step)
	if intake.Command != nil {
		steps = append([]*flow.Step{intake.Step}, steps...)
	}
	for _, step := range steps {
		if event, privileged := step.Events.After(intake.Step.Events).Privileged(); privileged {
			if command, at := runsFiles(step, intake); command != "" {
				return execution{intake, event, command, at}, true
			}
		}
		for _, next := range step.Intakes {
			// The project's own code, checked out over the outsider's, ends the danger.
			if step != intake.Step && !next.Foreign() && len(flow.Overlay([]flow.Intake{intake}, next)) == 0 {
				return execution{}, false
			}
		}
	}
	return execution{}, false
}

func (e execution) where() string {
	place := "line " + strconv.Itoa(e.at.Line)
	if e.at.File != e.intake.Pos().File {
		place += " of " + e.at.File.Path
	}
	return code(e.command) + " on " + place
}
