package flow

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

// Intake is a checkout, or the download of another run's artifact.
type Intake struct {
	Step *Step
	// Ref is what is checked out. Without a fork's mark, it is the project's own code.
	Ref      Value
	Artifact bool
	// Dir is where the files land: "" for the workspace's root, or else a path as written.
	Dir string
	// Command is the script's command that does it, and nil for an action.
	Command *shell.Command

	node *pipeline.Node
}

// Pos returns the line that chooses the files.
func (i Intake) Pos() pipeline.Pos {
	if i.Command != nil {
		return i.Step.Script.Pos(i.Command.Stmt.Pos())
	}
	return i.node.Pos
}

// Foreign reports whether an outsider chooses the files.
func (i Intake) Foreign() bool { return i.Artifact || i.Ref.Has(ForkCommit|ForkBranch) }

// Holds reports whether a path, as a script writes it, lies among the files.
func (i Intake) Holds(name string) bool {
	name = WorkspacePath(name)
	if i.Dir == "" {
		return !outsideWorkspace(name)
	}
	return name == i.Dir || strings.HasPrefix(name, i.Dir+"/")
}

func outsideWorkspace(name string) bool {
	isAbsolute := name != "" && strings.ContainsRune("/$~", rune(name[0]))
	return isAbsolute || strings.HasPrefix(name, "..")
}

var workspaceSpellings = strings.NewReplacer(
	"${{ github.workspace }}", ".", "${{github.workspace}}", ".", "${GITHUB_WORKSPACE}", ".", "$GITHUB_WORKSPACE", ".",
	"${{ runner.temp }}", "$RUNNER_TEMP", "${{runner.temp}}", "$RUNNER_TEMP", "${RUNNER_TEMP}", "$RUNNER_TEMP",
)

// WorkspacePath tidies a path. The workspace's root is "".
func WorkspacePath(name string) string {
	name = path.Clean(workspaceSpellings.Replace(name))
	if name == "." {
		return ""
	}
	return name
}

func actionIntakes(step *Step) []Intake {
	intake := Intake{Step: step, Dir: WorkspacePath(step.With.Get("path").Text()), node: step.Uses.Node}
	switch step.Uses.Name() {
	case "actions/checkout":
		ref, repository := step.With.Get("ref"), step.With.Get("repository")
		intake.Ref, intake.node = pullRef(ref.Text(), step.Scope.Value(ref)), cmp.Or(ref, repository, step.Uses.Node)
		fork := slices.ContainsFunc(Names(repository), func(name string) bool {
			return strings.Contains(name, ".head.repo.") || strings.Contains(name, ".head_repository.")
		})
		switch {
		case fork && !intake.Foreign():
			intake.Ref.Marks |= ForkBranch
		case repository == nil && intake.Ref.Trust == Outsider && !strings.Contains(ref.Text(), "pull/") && !intake.Ref.Has(ForkCommit):
			// A fork's branch name is looked up among the base repository's own branches.
			intake.Ref.Marks = 0
		}
	case "actions/download-artifact":
		intake.Artifact = step.With.Get("run-id") != nil && step.Events.Has("workflow_run")
	case "dawidd6/action-download-artifact":
		intake.Artifact = step.Events.Has("workflow_run") && step.With.Get("branch") == nil
	}
	if step.Uses.Name() != "actions/checkout" && !intake.Artifact {
		return nil
	}
	return []Intake{intake}
}

// commandIntake recognises the commands that bring in a pull request's code or an artifact.
func (r *scriptRun) commandIntake(c *shell.Command) {
	intake := Intake{Step: r.step, Command: c, Dir: WorkspacePath(r.step.Dir())}
	switch {
	case c.Is("gh", "pr", "checkout"), c.Is("hub", "pr", "checkout"):
		intake.Ref = Value{Marks: ForkBranch, Origin: "the pull request's latest commit"}
	case c.Is("gh", "run", "download") && r.step.Events.Has("workflow_run"):
		intake.Artifact, intake.Dir = true, WorkspacePath(path.Join(intake.Dir, c.Value("-D", "--dir")))
	case c.Is("unzip") && r.zipped:
		intake.Artifact, intake.Dir = true, WorkspacePath(path.Join(intake.Dir, c.Value("-d")))
	case c.Is("git", "fetch"):
		r.fetched = worse(r.fetched, r.gitRef(c))
		for _, arg := range c.Operands() {
			if _, local, ok := strings.Cut(arg, ":"); ok && r.fetched.Has(ForkBranch|ForkCommit) {
				r.fetchedAs = append(r.fetchedAs, local)
			}
		}
	case c.Is("git", "checkout") && !c.Has("--"), c.Is("git", "switch"), c.Is("git", "merge"), c.Is("git", "pull"),
		c.Is("git", "reset") && c.Has("--hard"):
		if intake.Ref = r.gitRef(c); c.Has("FETCH_HEAD") || c.Has(r.fetchedAs...) {
			intake.Ref = r.fetched
		}
	}
	if intake.Foreign() {
		r.takeIn(r.step, intake)
	}
}

func (r *scriptRun) gitRef(c *shell.Command) Value {
	ref := Value{}
	for i, word := range c.Words {
		v := r.word(word)
		if v.Trust == Outsider && c.Is("git", "checkout") {
			v.Marks = 0 // the name of a branch that was never fetched from the fork
		}
		ref = worse(ref, pullRef(c.Args[i], v))
	}
	return ref
}

func (w *stepWalk) takeIn(step *Step, intakes ...Intake) {
	step.Intakes = append(step.Intakes, intakes...)
	for _, intake := range intakes {
		w.intakes = Overlay(w.intakes, intake)
	}
}

// Overlay returns the outsider's files that are on the runner after one more
// intake. A checkout replaces all that was in its folder.
func Overlay(present []Intake, next Intake) []Intake {
	mayReplace := next.Foreign() || next.Step.If == nil
	if !next.Artifact && mayReplace {
		present = slices.DeleteFunc(slices.Clone(present), func(old Intake) bool { return old.Dir == next.Dir })
	}
	if next.Foreign() {
		present = append(slices.Clip(present), next)
	}
	return present
}

// fileValue judges what a script reads from a file.
func (w *stepWalk) fileValue(step *Step, name string) Value {
	if v, ok := w.files[name]; ok {
		return v
	}
	if _, privileged := step.Events.Privileged(); !privileged {
		return opaque
	}
	if !outsideWorkspace(WorkspacePath(name)) {
		name = path.Join(step.Dir(), name)
	}
	for _, intake := range w.intakes {
		// Beside a checkout, a file in the root is more likely the project's than the artifact's.
		isOwnFile := intake.Artifact && w.repo.Has(WorkspacePath(name))
		if !intake.Holds(name) || isOwnFile {
			continue
		}
		v := Value{Trust: Outsider, Origin: "a file of the pull request"}
		if intake.Artifact {
			v.Origin, v.events = "a file from the triggering run's artifact", []string{"workflow_run"}
		}
		return v.through(cmp.Or(intake.node, intake.Step.Run), 0, v.Origin)
	}
	return opaque
}
