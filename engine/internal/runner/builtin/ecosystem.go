package builtin

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

// An ecosystem is all that the runner knows of one language. Any field may be empty.
type ecosystem struct {
	// actions are keyed by their names in lower case.
	actions map[string]Action
	// activate makes a toolchain the job's. A tool with no entry has its bin folder put on PATH.
	activate activators

	// bins, env and caches are what every job starts with.
	bins   []string
	env    map[string]string
	caches []sandbox.Cache
	// hostEnv gives the variables that go with one of this machine's own toolchains.
	hostEnv hostEnvs
	// offPath are the host's toolchains that a job reaches only through bins.
	offPath []toolchain.Tool
	// standIns are sh scripts for programs that GitHub's runners have, used when this machine lacks them.
	standIns map[string]string
	// onDemand are such programs too, but come from a toolchain that is fetched when a script calls them.
	onDemand map[string]Release
	sought   []soughtTool
	// rerunTests are flags, by variable, that make the tools run tests whose results they have cached.
	rerunTests map[string]string

	// prepare runs as a job starts, and afterCheckout once the workspace has its files.
	prepare, afterCheckout func(context.Context, running.Job) error
	// beforeScript provides what a step's script is about to ask for, and returns the script to run.
	beforeScript func(ctx context.Context, job running.Job, script string) (string, error)
	// images stand in for the official images of these names, given the tag.
	images imageStandIns

	facts Facts
}

type (
	activators    map[toolchain.Tool]func(context.Context, running.Job, toolchain.Toolchain) error
	hostEnvs      map[toolchain.Tool]func(toolchain.Toolchain) map[string]string
	imageStandIns map[string]func(ctx context.Context, job running.Job, tag string) error
)

// A Release is a version of a tool, as a set-up action would be given it.
type Release struct {
	Tool    toolchain.Tool
	Version string
}

// A soughtTool is one that a build looks for by itself, with no set-up step. On
// GitHub it finds the version that it wants on the machine, or downloads it.
type soughtTool struct {
	tool toolchain.Tool
	// missing matches the build's complaint, with the version in a group.
	missing func() *regexp.Regexp
	// onImage, when set, is the one version that GitHub would have found, by the runner's ImageOS.
	onImage map[string]string
	// offer puts a version where the build looks.
	offer func(ctx context.Context, job running.Job, version string) error
}

// Facts are what the runner's policies need to know of the languages' tools.
type Facts struct {
	// Programs come with GitHub's Ubuntu runners.
	Programs []string
	// PublishingActions release a package.
	PublishingActions []string
	// NeedlessActions change no result.
	NeedlessActions []string
	// OptionalRequests are parts of the URLs that a tool does without when they are refused.
	OptionalRequests []string
	// Experimental are patterns for the versions that a matrix tries besides those that it depends on.
	Experimental []string
}

var (
	ecosystems []ecosystem
	allFacts   Facts
)

func register(e ecosystem) {
	ecosystems = append(ecosystems, e)
	maps.Copy(actions, e.actions)
	allFacts = Facts{
		Programs:          append(allFacts.Programs, e.facts.Programs...),
		PublishingActions: append(allFacts.PublishingActions, e.facts.PublishingActions...),
		NeedlessActions:   append(allFacts.NeedlessActions, e.facts.NeedlessActions...),
		OptionalRequests:  append(allFacts.OptionalRequests, e.facts.OptionalRequests...),
		Experimental:      append(allFacts.Experimental, e.facts.Experimental...),
	}
}

// AllFacts joins the facts of every language.
func AllFacts() Facts { return allFacts }

// StandInDir is last on PATH. It holds what GitHub's runners have and this machine may lack.
const StandInDir = running.ToolRoot + "/stand-ins"

// Bins are the folders into which tools install programs for the user.
func Bins() (bins []string) {
	for _, e := range ecosystems {
		bins = append(bins, e.bins...)
	}
	return bins
}

// HostPath lists the folders that put this machine's own toolchains on PATH.
func HostPath(host []toolchain.Toolchain) (path []string) {
	for _, chain := range host {
		offPath := slices.ContainsFunc(ecosystems, func(e ecosystem) bool { return slices.Contains(e.offPath, chain.Tool) })
		if chain.Root != "/usr" && !offPath {
			path = append(path, chain.Root+"/bin")
		}
	}
	return path
}

// Env returns the variables that a job starts with, given the host's toolchains that it sees.
func Env(host []toolchain.Toolchain) *eval.Object {
	all := map[string]string{}
	for _, e := range ecosystems {
		maps.Copy(all, e.env)
		for _, chain := range host {
			if variables := e.hostEnv[chain.Tool]; variables != nil {
				maps.Copy(all, variables(chain))
			}
		}
	}
	env := &eval.Object{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		env.Set(name, all[name])
	}
	return env
}

// Caches are the build caches that outlive a run, for those who share a scope.
func Caches(scope string) (caches []sandbox.Cache) {
	for _, e := range ecosystems {
		for _, cache := range e.caches {
			cache.Scope = scope
			caches = append(caches, cache)
		}
	}
	return caches
}

// RerunCachedTests changes a script's variables so that no test's result comes from a cache.
func RerunCachedTests(env map[string]string) {
	for _, e := range ecosystems {
		for name, flag := range e.rerunTests {
			env[name] = strings.TrimSpace(env[name] + " " + flag)
		}
	}
}

// Prepare gives a new sandbox what GitHub's runners come with.
func Prepare(ctx context.Context, job running.Job) error {
	for _, e := range ecosystems {
		for name, text := range e.standIns {
			if err := job.WriteFile(ctx, StandInDir+"/"+name, "#!/bin/sh\nset -e\n"+text+"\n", 0o755); err != nil {
				return err
			}
		}
		if e.prepare == nil {
			continue
		}
		if err := e.prepare(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func afterCheckout(ctx context.Context, job running.Job) error {
	for _, e := range ecosystems {
		if e.afterCheckout == nil || job.InImage() {
			continue
		}
		if err := e.afterCheckout(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// BeforeScript provides the tools that a step's script is about to ask for, and returns the script to run.
func BeforeScript(ctx context.Context, job running.Job, text string) (_ string, err error) {
	if job.InImage() {
		return text, nil
	}
	for _, e := range ecosystems {
		for program, wanted := range e.onDemand {
			if len(callsOf(text, program)) > 0 {
				provide(ctx, job, program, wanted)
			}
		}
		if e.beforeScript == nil {
			continue
		}
		if text, err = e.beforeScript(ctx, job, text); err != nil {
			return "", err
		}
	}
	return text, nil
}

// provide fetches a toolchain unless the job has its program already. If it cannot
// be had, the script may not need it after all, or else fails for want of the program.
func provide(ctx context.Context, job running.Job, program string, wanted Release) {
	if _, err := job.Shell(ctx, nil, `PATH=$1; command -v "$2"`, job.SearchPath(), program); err != nil {
		_, _ = use(ctx, job, wanted.Tool, wanted.Version)
	}
}

// maxMissedReleases bounds the versions of one tool that a step's output can have fetched.
const maxMissedReleases = 8

// MissedReleases lists the toolchains that a failed step's output shows it looked for in vain.
func MissedReleases(output, imageOS string) (missed []Release) {
	for _, e := range ecosystems {
		for _, sought := range e.sought {
			for _, match := range sought.missing().FindAllStringSubmatch(output, maxMissedReleases) {
				version := cmp.Or(match[1:]...)
				if sought.onImage == nil || sought.onImage[imageOS] == version {
					missed = append(missed, Release{sought.tool, version})
				}
			}
		}
	}
	return missed
}

// Offer puts one of the [MissedReleases] where it was looked for.
func Offer(ctx context.Context, job running.Job, release Release) error {
	for _, e := range ecosystems {
		for _, sought := range e.sought {
			if sought.tool == release.Tool {
				return sought.offer(ctx, job, release.Version)
			}
		}
	}
	return nil
}

// UseImage gives a job the toolchain of an official image such as python:3.12. It ignores any other image.
func UseImage(ctx context.Context, job running.Job, image string) error {
	name, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	for _, e := range ecosystems {
		if standIn := e.images[name]; standIn != nil {
			return standIn(ctx, job, tag)
		}
	}
	return nil
}

// callsOf lists the commands of a script that start one of some programs, also as the launcher of another.
func callsOf(text string, programs ...string) (calls [][]string) {
	if !slices.ContainsFunc(programs, func(program string) bool { return strings.Contains(text, program) }) {
		return nil
	}
	for _, command := range shell.ParseText(text).Commands {
		words := slices.Concat(command.Launcher, command.Argv())
		at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(programs, word) })
		if at >= 0 && at <= len(command.Launcher) {
			calls = append(calls, words[at:])
		}
	}
	return calls
}

// prefixCommands returns a script with some words put before each command that is chosen.
func prefixCommands(text, words string, chosen func(argv []string) bool) string {
	for _, command := range slices.Backward(shell.ParseText(text).Commands) {
		if chosen(command.Argv()) {
			start := command.Stmt.Pos().Offset()
			text = text[:start] + words + text[start:]
		}
	}
	return text
}
