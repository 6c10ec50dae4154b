// Package running is what a running job offers to the code outside the runner's
// core: the built-in actions and the other CI platforms.
package running

import (
	"context"
	"io"
	"io/fs"
	"runtime"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

// The folders of a job, as on GitHub's runners.
const (
	WorkRoot = sandbox.Home + "/work"
	TempDir  = WorkRoot + "/_temp"
	ToolRoot = WorkRoot + "/_tool"
)

// Arch is the processor, as GitHub names it.
var Arch = map[string]string{"amd64": "X64", "arm64": "ARM64"}[runtime.GOARCH]

// GitHubURL is the server that jobs believe they run for.
const GitHubURL = "https://github.com"

// SecretPrefix starts the made-up value of every secret.
const SecretPrefix = "pipeproof-placeholder-"

// MadeUpTitle stands for a pull request's title or a commit's message that is not known.
const MadeUpTitle = "A made-up change"

// GiveCommand is the advice for a job that cannot run as it is written.
const GiveCommand = "give the job a command of its own under `jobs:` in .github/pipeproof.yml"

// Failure is a step's failure that GitHub's runner would have had too. Any other
// error makes the job inconclusive.
type Failure string

func (f Failure) Error() string { return string(f) }

// Job is a job in its sandbox.
type Job interface {
	Files
	Environment
	Tools
	Storage
	Source
	// Log adds a line to the current step's log.
	Log(line string)
	// Caveat records a difference from GitHub that could explain a later failure,
	// which is then inconclusive.
	Caveat(text string)
}

// Step is the step of a job that is running.
type Step interface {
	Job
	Uses() *pipeline.Uses
	Inputs() *eval.Object
	SetOutput(name, value string)
	// Bash and Exec run a program as the step's own: with its variables, its log and its timeout.
	Bash(ctx context.Context, dir, script string) error
	Exec(ctx context.Context, args ...string) error
	// CacheIsWanted reports whether any other step could restore a cache that this one saves.
	CacheIsWanted() bool
	// AfterSuccess adds a post step, which runs if the job passes.
	AfterSuccess(run func(context.Context, Step) error)
}

// Files are the sandbox's. A relative name starts at the workspace folder.
type Files interface {
	Path(name string) string
	ReadFile(ctx context.Context, name string) ([]byte, error)
	WriteFile(ctx context.Context, name, text string, mode fs.FileMode) error
	// Glob lists the files that an action's `path` patterns select, and the deepest folder that all start from.
	Glob(ctx context.Context, patterns []string) (files []string, root string, err error)
	// Shell runs a sh script with none of the job's variables, and returns what it printed.
	Shell(ctx context.Context, stdin io.Reader, script string, args ...string) (string, error)
}

// Environment is the variables that later steps get.
type Environment interface {
	// Env looks in the env context.
	Env(name string) (value string, isSet bool)
	SetEnv(name, value string)
	// SetDefault sets a variable beneath the env context, so that the workflow's own value wins.
	SetDefault(name, value string)
	AddPath(dir string)
	// SearchPath is the value of PATH.
	SearchPath() string
}

// Tools finds toolchains.
type Tools interface {
	// Toolchain finds a version of a tool. If it is not quite the one asked for, the job's result says so.
	Toolchain(ctx context.Context, tool toolchain.Tool, version string) (toolchain.Toolchain, error)
	// HostVersion is "" for a tool that this machine lacks.
	HostVersion(tool toolchain.Tool) string
	// InImage reports whether the job named an image, which then supplies its tools.
	InImage() bool
	// Reachable reports whether the job could download a URL.
	Reachable(ctx context.Context, url string) bool
}

// Storage holds the artifacts and caches that the jobs of one workflow run hand to each other.
type Storage interface {
	// Stored lists the names that the job can fetch, oldest first.
	Stored(kind Kind) []string
	// Store packs files, with their paths relative to root.
	Store(ctx context.Context, item Item, root string, files []string, tarFlags ...string) error
	Fetch(ctx context.Context, item Item, dir string) error
}

// Item names an artifact or a cache.
type Item struct {
	Kind Kind
	Name string
}

// Kind tells artifacts from caches.
type Kind int

// The kinds of item.
const (
	Artifact Kind = iota
	Cache
)

// Source is the repository under test.
type Source interface {
	// Repository is owner/name, and Ref the one that started the workflow.
	Repository() string
	Ref() string
	// Checkout clones the repository. It does nothing, and returns no commit, for a ref that the repository lacks.
	Checkout(ctx context.Context, wanted Checkout) (commit string, err error)
}

// Checkout says what to clone, and where.
type Checkout struct {
	Dir string
	// Ref is empty for the commit under test.
	Ref string
	// Depth is 0 for all of the history.
	Depth int
	// Detached leaves the clone on no branch.
	Detached bool
}

// Start is how a platform's own rules start a job. The zero value leaves it to `if` and `needs`.
type Start struct {
	// SkipReason is set for a job that is not started.
	SkipReason string
	// Regardless starts it however the jobs before it ended.
	Regardless bool
	MayFail    bool
	// Variables and Image, when set, replace the job's env and image.
	Variables *eval.Object
	Image     string
}

// Traits are the fixed ways in which a platform differs from GitHub Actions.
type Traits struct {
	// PipeFail runs every script in bash with pipefail on.
	PipeFail bool
	// NoActionsEnv leaves out the GITHUB_ and RUNNER_ variables.
	NoActionsEnv bool
	// ImageIsOptional lets a job run on this machine's system when its image cannot be had.
	ImageIsOptional bool
	// SkippedJobsPass lets a job start after one that it needs was skipped.
	SkippedJobsPass bool
}

// Lines splits text into its lines that are not blank, trimmed.
func Lines(text string) []string {
	var found []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}
