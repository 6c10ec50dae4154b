// Package runner runs a pipeline's jobs in sandboxes as GitHub's runner would.
//
// A [Workspace] holds one commit and the recording of what its jobs download.
// [Workspace.RunWorkflow] schedules jobs. [Workspace.Run] and [Workspace.Resume]
// run one of them again, changed by [Options], which is how experiments and
// repairs are made.
//
// Built-in actions and all that concerns a language are in package builtin, and
// GitLab is in package gitlab. Both see a job only through package running.
package runner

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
	"github.com/pipeproof/pipeproof/sandbox/images"
)

// Runner holds what all runs on a machine share.
type Runner struct {
	Backend sandbox.Backend
	Proxy   *egress.Proxy
	Tools   *toolchain.Store
	Images  *images.Store
	// ActionsMirror, when set, is a folder of owner/name git repositories that answers
	// in GitHub's place.
	ActionsMirror string
}

// Project is the code to run, and the circumstances that its jobs see.
type Project struct {
	Tree *worktree.Tree
	// Files are those of Tree.
	Files fs.FS
	// Repository is owner/name.
	Repository string
	CacheScope string
	Settings   config.Repo
	Trigger    Trigger
	// Event is JSON with the real fields of the trigger's event, as far as they are known.
	Event []byte
	// AsOf, when set, hides the releases of packages and toolchains that were made later.
	AsOf time.Time
	// UserTools shows jobs the programs on this process's PATH.
	UserTools bool
	// Scratch is a folder for artifacts, which the caller removes.
	Scratch  string
	Progress func(message string)
}

// Trigger is the event that jobs believe started them. Any field may be empty.
type Trigger struct {
	Event, Branch, BaseBranch, BaseCommit string
	Number                                int
}

// Workspace runs the jobs of one project. It is safe for concurrent use.
type Workspace struct {
	Project
	runner    *Runner
	recording *egress.Recording
	// portableTools are for a job with a system of its own.
	tools, portableTools func() tools
	// settings holds the setting that each leg got for the one that it asked for.
	settings sync.Map
	// life ends when the whole work is stopped.
	life context.Context
	// base is what the commit would be merged into.
	base struct {
		branch, commit string
		isGuess        bool
	}
	// realEvent is Event, read.
	realEvent *eval.Object

	storedBytes, storedItems atomic.Int64
	// reached remembers, by URL, whether a job could download it.
	reached sync.Map
	// remotes holds, by commit, the project as jobs fetch it.
	remotes sync.Map

	mu          sync.Mutex
	snapshots   []sandbox.Snapshot
	interrupted []*Result
	archives    map[string]func() ([]byte, error)
	learned     map[string]extras
}

// Options change one run of a job.
type Options struct {
	// Tree is checked out in place of the project's.
	Tree *worktree.Tree
	// Offline answers requests from the recording alone.
	Offline bool
	Faults  []egress.Fault
	// Releases takes the place of the project's AsOf, for packages.
	Releases *egress.Releases
	// CPUs lowers the sandbox's share of the processor.
	CPUs float64
	// KeepGoing treats every step as if it said continue-on-error.
	KeepGoing bool
	// Steps, when set, ends the job after that many steps.
	Steps int
	// Patience ends each step that it lists after so long. GitHub would wait on, so the job is then inconclusive.
	Patience map[int]time.Duration
	// Withhold hides an artifact or a cache from the job.
	Withhold func(Handover) bool
	// SaveCaches saves caches also where no other job would restore them, and
	// CachesOf lets the job restore what such a run saved.
	SaveCaches bool
	CachesOf   *Result
	// Snapshots keeps the state before and after each step, for [Workspace.Resume] and [Workspace.VisitAfter].
	Snapshots bool
	// KeepFailedState keeps the state after the step that fails the job, for [Workspace.Visit].
	KeepFailedState bool
	Hooks           Hooks
	// StepStarts and Output, when set, are told each step's name and each line of its log at once.
	StepStarts, Output func(string)
	// Guest is set for a sandbox in which a program other than the job works.
	Guest *Guest
}

// A Guest is a program from the host that works in a job's sandbox.
type Guest struct {
	// Gateway answers all requests, in place of the recording and of any real server.
	Gateway http.Handler
	Mounts  []sandbox.Mount
}

// Open prepares to run a project's jobs, for as long as ctx lasts.
func (r *Runner) Open(ctx context.Context, project Project) (_ *Workspace, err error) {
	w := &Workspace{Project: project, runner: r, life: ctx, archives: map[string]func() ([]byte, error){}}
	w.learned = map[string]extras{}
	w.tools = sync.OnceValue(func() tools { return w.findTools(r.Tools) })
	w.portableTools = sync.OnceValue(func() tools { return w.findTools(r.Tools.Portable()) })
	if w.Progress == nil {
		w.Progress = func(string) {}
	}
	if w.realEvent, err = readEvent(project.Event); err != nil {
		return nil, err
	}
	if err := w.findBase(ctx); err != nil {
		return nil, err
	}
	if w.recording, err = r.Proxy.NewRecording(); err != nil {
		return nil, err
	}
	return w, nil
}

// Interrupted returns the jobs that were running when the work was stopped, with their logs so far.
func (w *Workspace) Interrupted() []*Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.interrupted)
}

// Close frees the recording and every snapshot.
func (w *Workspace) Close() error {
	errs := []error{w.recording.Close()}
	for _, snapshot := range w.snapshots {
		errs = append(errs, snapshot.Release())
	}
	return errors.Join(errs...)
}

// UserPath returns the folders on this process's PATH, and the mounts that make their programs work.
func (w *Workspace) UserPath() ([]string, []sandbox.Mount) { return w.runner.Tools.UserPath() }
