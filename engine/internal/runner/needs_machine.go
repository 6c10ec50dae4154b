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
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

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
func (j *jobRun) noteSystemCause(result *StepResult) {
	// Toolchains are read-only on a whole machine too.
	output := strings.ReplaceAll(ownOutput(result.Log), "/opt/pipeproof/", "")
	for _, chain := range j.sharedToolchains() {
		output = strings.ReplaceAll(output, chain.Folder()+"/", "")
	}
	switch {
	case !j.hasRoot && writesToSystem().MatchString(output):
		j.Caveat("it could not write to the system's folders, " + noRoot)
	case j.hasRoot && !j.inImage && lacksOfUbuntu().MatchString(output):
		j.Caveat("its system was not GitHub's Ubuntu, and may lack a package or service of that")
	case j.hasRoot && !j.inImage && testlog.Of(result.Log).Category == record.CategoryUnknown:
		var scripts strings.Builder
		for _, step := range j.leg.Steps {
			scripts.WriteString(step.Run.Text() + "\n")
		}
		if program := installedByApt(scripts.String(), j.current.scripts); program != "" {
			j.Caveat("its " + program + " came from this machine's distribution, and GitHub's Ubuntu may have another version")
		}
	}
}

// installedByApt returns a program that a step's script calls, and that the job's scripts install as a package of that name.
func installedByApt(jobScripts, stepScript string) string {
	var installs []string
	for _, argv := range shell.CommandsIn(jobScripts) {
		usesApt := slices.Contains(argv, "apt-get") || slices.Contains(argv, "apt")
		if at := slices.Index(argv, "install"); usesApt && at >= 0 {
			installs = append(installs, argv[at+1:]...)
		}
	}
	for _, argv := range shell.CommandsIn(stepScript) {
		if slices.Contains(installs, argv[0]) {
			return argv[0]
		}
	}
	return ""
}
