// Package jobs holds the App's River jobs. A task is admitted, then audited and
// attacked, or repaired, or hardened. Each of those stores a result and enqueues a
// publish job in one transaction, so a failed publish never repeats sandbox work.
//
// It is the binary's own and promises no stable API.
package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Each kind of wait has its own queue, so that checks appear and audits finish
// however many sandboxes are busy.
const (
	queueGitHub  = "github"
	queueAudit   = "audit"
	queueSandbox = "sandbox"

	gitHubWorkers = 6
	auditWorkers  = 4

	gitHubTimeout  = 5 * time.Minute
	auditTimeout   = 15 * time.Minute
	sandboxTimeout = time.Hour

	// unhurried is the priority of work that nobody waits for. The heartbeat shares out the others.
	unhurried = 4

	sweepEvery = 30 // times the pace
)

// ErrNoExecutor means that the machine which does sandbox work could not be reached. The work is tried again.
var ErrNoExecutor = errors.New("the executor could not be reached")

// Engine does sandbox work.
type Engine interface {
	Execute(ctx context.Context, request engine.Request) (*record.Run, error)
}

// Workers is what jobs need to do their work.
type Workers struct {
	Store     *store.Store
	Forge     *forge.Forge
	Publisher *publish.Publisher
	Engine    Engine
	Redactor  *record.Redactor
	Log       zerolog.Logger
	// Models gives the daily cap on what models may cost. Nil means none.
	Models func(context.Context) (config.Models, error)
	// SandboxJobs is how many attacks and repairs run at once.
	SandboxJobs int
	// DailyAttacks is how many commits of one installation are attacked in any 24 hours.
	DailyAttacks int
	// DashboardURL returns "" while the server's public address is unknown.
	DashboardURL func() string
	// Pace is the wait before a first retry. Other waits are multiples of it.
	Pace time.Duration
	// RetentionDays is how long records are kept.
	RetentionDays int
	Metrics       *metrics.Set

	roster roster
}

// Config returns River's settings for running these workers.
func (w *Workers) Config() *river.Config {
	workers := river.NewWorkers()
	addStage(workers, w, gitHubTimeout, w.admit)
	addStage(workers, w, auditTimeout, w.audit)
	addStage(workers, w, sandboxTimeout, w.attack)
	addStage(workers, w, sandboxTimeout, w.repair)
	addStage(workers, w, sandboxTimeout, w.harden)
	addStage(workers, w, sandboxTimeout, w.solve)
	addStage(workers, w, sandboxTimeout, w.siege)
	addErrand(workers, w, w.publish)
	addErrand(workers, w, w.review)
	addErrand(workers, w, w.click)
	river.AddWorker(workers, river.WorkFunc(w.command))
	river.AddWorker(workers, river.WorkFunc(w.sweep))
	river.AddWorker(workers, river.WorkFunc(w.schedule))
	river.AddWorker(workers, river.WorkFunc(w.survey))
	river.AddWorker(workers, river.WorkFunc(w.reconcile))
	w.roster.metrics, w.roster.running = w.Metrics, map[int64]bool{}
	periodic := func(args river.JobArgs, paces time.Duration) *river.PeriodicJob {
		return river.NewPeriodicJob(river.PeriodicInterval(paces*w.Pace),
			func() (river.JobArgs, *river.InsertOpts) { return args, nil },
			&river.PeriodicJobOpts{RunOnStart: true})
	}
	return &river.Config{
		Workers: workers,
		Queues: map[string]river.QueueConfig{
			queueGitHub:  {MaxWorkers: gitHubWorkers},
			queueAudit:   {MaxWorkers: auditWorkers},
			queueSandbox: {MaxWorkers: w.SandboxJobs},
		},
		PeriodicJobs:         []*river.PeriodicJob{periodic(sweepArgs{}, sweepEvery), periodic(scheduleArgs{}, sweepEvery), periodic(reconcileArgs{}, reconcileEvery)},
		Middleware:           []rivertype.Middleware{&w.roster},
		FetchCooldown:        5 * time.Millisecond,
		FetchPollInterval:    min(w.Pace, 250*time.Millisecond),
		JobTimeout:           gitHubTimeout,
		RescueStuckJobsAfter: 2 * gitHubTimeout,
	}
}

// forTask begins the arguments of every job but the periodic ones. The store
// finds a task's jobs by this field.
type forTask struct {
	TaskID int64 `json:"task_id"`
}

func (a forTask) taskID() int64 { return a.TaskID }

type taskArgs interface {
	river.JobArgs
	taskID() int64
}

type admitArgs struct{ forTask }

func (admitArgs) Kind() string { return "admit" }
func (admitArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 8}
}

type auditArgs struct{ forTask }

func (auditArgs) Kind() string { return "audit" }
func (auditArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueAudit, MaxAttempts: 5}
}

// attackArgs carry the audit's base and settings, so that both judge alike.
type attackArgs struct {
	forTask
	Base     string      `json:"base"`
	Settings config.Repo `json:"settings"`
	// Scheduled attacks let all other sandbox work go first.
	Scheduled bool `json:"scheduled,omitempty"`
}

func (attackArgs) Kind() string { return "attack" }
func (a attackArgs) InsertOpts() river.InsertOpts {
	opts := river.InsertOpts{Queue: queueSandbox, MaxAttempts: 3}
	if a.Scheduled {
		opts.Priority = unhurried
	}
	return opts
}

type hardenArgs struct{ forTask }

func (hardenArgs) Kind() string { return "harden" }
func (hardenArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueSandbox, MaxAttempts: 3}
}

type repairArgs struct{ forTask }

func (repairArgs) Kind() string { return "repair" }
func (repairArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueSandbox, MaxAttempts: 3}
}

type publishArgs struct {
	forTask
	NotBefore time.Time `json:"not_before,omitzero"`
}

func publishOf(taskID int64) publishArgs { return publishArgs{forTask: forTask{taskID}} }

func (publishArgs) Kind() string { return "publish" }
func (publishArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 8}
}

type clickArgs struct {
	forTask
	Button string `json:"button"`
	User   string `json:"user"`
}

func (clickArgs) Kind() string { return "click" }
func (clickArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 8}
}

type sweepArgs struct{}

func (sweepArgs) Kind() string { return "sweep" }
func (sweepArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 1}
}

type scheduleArgs struct{}

func (scheduleArgs) Kind() string { return "schedule" }
func (scheduleArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 1}
}
