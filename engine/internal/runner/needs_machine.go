package runner

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/services"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

// extras are what a job may need beyond the ordinary sandbox, without saying so in `container:` or `services:`.
type extras struct {
	root, containerActions bool
}

func (e extras) with(more extras) extras {
	return extras{root: e.root || more.root, containerActions: e.containerActions || more.containerActions}
}

// noRoot ends each caveat of the stand-in for sudo.
const noRoot = "as the sandbox had no root"

const refusedWrite = `(read-only file system|\bEROFS\b|` + denied + `)`

var (
	// writesToSystem matches a refused write to a folder that GitHub's runner may write to.
	writesToSystem = lazy.Regexp(`(?i)` + writableOnGitHub + `.*` + refusedWrite + `|` + refusedWrite + `.*` + writableOnGitHub)
	lacksOfUbuntu  = lazy.Regexp(`Unable to locate package|has no installation candidate|unrecognized service|has no systemd|Version '.*' for '.*' was not found`)
)

// extrasIn returns what a job's own text shows that it needs.
func extrasIn(leg *Leg, beside []sandbox.Service) extras {
	isContainerAction := func(step *pipeline.Step) bool { return step.Uses != nil && step.Uses.Kind == pipeline.Docker }
	return extras{
		root:             slices.ContainsFunc(leg.Steps, usesSudo) || slices.ContainsFunc(beside, hostLacksClient),
		containerActions: slices.ContainsFunc(leg.Steps, isContainerAction),
	}
}

func usesSudo(step *pipeline.Step) bool {
	return slices.ContainsFunc(shell.ParseText(step.Run.Text()).Commands, func(c *shell.Command) bool {
		return slices.Contains(c.Launcher, "sudo")
	})
}

// hostLacksClient is a reason to give a job the built system, which has psql and mysql.
func hostLacksClient(service sandbox.Service) bool {
	client := services.Client(service.Image)
	if client == "" {
		return false
	}
	_, err := os.Stat(path.Join("/usr/bin", client))
	return err != nil
}

// noteSystemCause looks in a failed step's output for signs that the sandbox's system is to blame.
func (j *jobRun) noteSystemCause(output string) {
	// The toolchains that Pipeproof installs are read-only on a whole machine too.
	output = strings.ReplaceAll(output, "/opt/pipeproof/", "")
	switch {
	case !j.hasRoot && writesToSystem().MatchString(output):
		j.Caveat("it could not write to the system's folders, " + noRoot)
	case j.hasRoot && !j.inImage && lacksOfUbuntu().MatchString(output):
		j.Caveat("its system was not GitHub's Ubuntu, and may lack a package or service of that")
	}
}

// missedExtras returns what a run turned out to need, and did not have.
func (j *jobRun) missedExtras() extras {
	wantedRoot := slices.ContainsFunc(j.caveats, func(caveat string) bool { return strings.HasSuffix(caveat, noRoot) })
	return extras{root: wantedRoot && !j.hasRoot, containerActions: j.metContainerAction && !j.allowsContainers}
}

// learnFrom reports whether a leg should run again, because its first run failed
// for want of extras that only running it could show: a sudo in a script file, say.
// All its later runs get them too.
func (w *Workspace) learnFrom(result *Result) (runAgain bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := result.Leg.key()
	if _, ranBefore := w.learned[key]; ranBefore {
		return false
	}
	w.learned[key] = extras{}
	if result.Conclusion == record.JobSuccess {
		return false
	}
	w.learned[key] = result.missed
	return result.missed != extras{}
}

func (w *Workspace) learnedAbout(leg *Leg) extras {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.learned[leg.key()]
}

// key is the same for a leg each time that its workflow runs.
func (l *Leg) key() string {
	return strings.Join([]string{l.Job.Workflow.File.Path, l.Job.ID, l.Name}, "\n")
}
