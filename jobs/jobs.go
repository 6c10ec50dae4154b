// Package jobs connects River to the App's work. It registers a thin worker for each job
// in jobs/args, and decides what a failure means. The work is in the packages below it.
//
// It is the binary's own and promises no stable API.
package jobs

import (
	"context"
	"log/slog"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/internal/admit"
	"github.com/pipeproof/pipeproof/jobs/internal/reply"
	"github.com/pipeproof/pipeproof/jobs/internal/upkeep"
	"github.com/pipeproof/pipeproof/jobs/internal/work"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	gitHubWorkers = 6
	auditWorkers  = 4

	sweepEvery     = time.Minute
	scheduleEvery  = time.Minute
	redeliverEvery = 5 * time.Minute
	// drainTime is how long running jobs get to finish at a stop. The others run again after the next start.
	drainTime = 20 * time.Second
)

var timeouts = map[task.Queue]time.Duration{
	task.GitHubQueue:  5 * time.Minute,
	task.AuditQueue:   15 * time.Minute,
	task.SandboxQueue: work.SandboxTimeout,
}

// Options are what jobs need to do their work.
type Options struct {
	Store     *store.Store
	Forge     *forge.Forge
	Publisher *publish.Publisher
	Executor  executor.Executor
	Redactor  *record.Redactor
	Log       zerolog.Logger
	// RiverLog gets River's own messages.
	RiverLog *slog.Logger
	Metrics  *metrics.Set
	// Models returns the operator's models, and the daily cap on what they may cost.
	Models func(context.Context) (config.Models, error)
	// DashboardURL returns "" while the server's public address is unknown.
	DashboardURL func() string
	// SandboxJobs is how many jobs of sandbox work run at once.
	SandboxJobs int
	// DailyAttacks is how many commits of one installation are attacked in any 24 hours.
	DailyAttacks int
	// DailyProofs is how many have their tests checked.
	DailyProofs int
	// RetentionDays is how long records are kept.
	RetentionDays int
	Waits         timescale.Factor
}

// New returns a queue whose River client has the App's workers, and is not started
// yet. While the client runs, so must the heartbeat.
func New(o Options) (*queue.Queue, *Heartbeat, error) {
	q, heartbeat := &queue.Queue{Store: o.Store}, newHeartbeat(o)
	periodic := func(job river.JobArgs, every time.Duration) *river.PeriodicJob {
		return river.NewPeriodicJob(river.PeriodicInterval(o.Waits.Of(every)),
			func() (river.JobArgs, *river.InsertOpts) { return job, nil },
			&river.PeriodicJobOpts{RunOnStart: true})
	}
	var err error
	q.River, err = river.NewClient(riverpgxv5.New(o.Store.Pool()), &river.Config{
		Workers: workers(o, q),
		Queues: map[string]river.QueueConfig{
			string(task.GitHubQueue):  {MaxWorkers: gitHubWorkers},
			string(task.AuditQueue):   {MaxWorkers: auditWorkers},
			string(task.SandboxQueue): {MaxWorkers: o.SandboxJobs},
		},
		PeriodicJobs: []*river.PeriodicJob{
			periodic(args.Sweep{}, sweepEvery), periodic(args.Schedule{}, scheduleEvery), periodic(args.Redeliver{}, redeliverEvery),
		},
		Middleware:           []rivertype.Middleware{&heartbeat.running, &timer{metrics: o.Metrics}},
		Logger:               o.RiverLog,
		FetchCooldown:        5 * time.Millisecond,
		FetchPollInterval:    min(o.Waits.Of(timescale.FirstRetry), 250*time.Millisecond),
		JobTimeout:           timeouts[task.GitHubQueue],
		RescueStuckJobsAfter: 2 * timeouts[task.GitHubQueue],
		SoftStopTimeout:      o.Waits.Of(drainTime),
	})
	return q, heartbeat, err
}

func workers(o Options, q *queue.Queue) *river.Workers {
	gate := &admit.Gate{Store: o.Store, Queue: q, Forge: o.Forge, Publisher: o.Publisher, Waits: o.Waits}
	runner := &work.Runner{Store: o.Store, Queue: q, Executor: o.Executor, Redactor: o.Redactor, Models: o.Models, Waits: o.Waits}
	worker := &work.Worker{
		Store: o.Store, Queue: q, Forge: o.Forge, Runner: runner, Redactor: o.Redactor, DailyAttacks: o.DailyAttacks, DailyProofs: o.DailyProofs, Waits: o.Waits,
	}
	replier := &reply.Replier{Store: o.Store, Queue: q, Forge: o.Forge, Publisher: o.Publisher, Redactor: o.Redactor, DashboardURL: o.DashboardURL, Waits: o.Waits}
	periodic := &upkeep.Jobs{
		Store: o.Store, Queue: q, Forge: o.Forge, Publisher: o.Publisher, Log: o.Log, DailyAttacks: o.DailyAttacks, RetentionDays: o.RetentionDays,
	}
	r := &registry{workers: river.NewWorkers(), queue: q, log: o.Log, redactor: o.Redactor, waits: o.Waits}

	addStage(r, func(ctx context.Context, t *task.Task, job *river.Job[args.Admit]) error {
		return gate.Admit(ctx, t, job.CreatedAt)
	})
	addStage(r, func(ctx context.Context, t *task.Task, _ *river.Job[args.Work]) error {
		return t.Kind.Traits().Work(worker, ctx, t)
	})
	addStage(r, func(ctx context.Context, t *task.Task, job *river.Job[args.Attack]) error {
		return worker.Attack(ctx, t, job.Args.Base, job.Args.Settings)
	})

	addFollowUp(r, func(ctx context.Context, t *task.Task, job *river.Job[args.Publish]) error {
		if wait := time.Until(job.Args.NotBefore); wait > 0 {
			return river.JobSnooze(wait)
		}
		return replier.Publish(ctx, t, reply.Attempt{IsLast: isLastAttempt(job.JobRow)})
	})
	addFollowUp(r, func(ctx context.Context, t *task.Task, job *river.Job[args.Review]) error {
		if job.Args.Green {
			return replier.WithdrawFix(ctx, t)
		}
		return replier.ReviewFix(ctx, t)
	})
	addFollowUp(r, func(ctx context.Context, t *task.Task, job *river.Job[args.Click]) error {
		return gate.Click(ctx, t, job.Args.Button, job.Args.User)
	})

	addFunc(r, func(ctx context.Context, job *river.Job[args.Command]) error {
		log := o.Log.With().Str("job", job.Kind).Str("delivery", job.Args.Delivery).Str("repository", job.Args.Repo.FullName()).Logger()
		return r.attempt(log.WithContext(ctx), job.JobRow, func(ctx context.Context) error { return gate.Command(ctx, job.Args) }, nil)
	})
	inRepo := func(ctx context.Context, job *rivertype.JobRow, repo task.Repo) context.Context {
		return o.Log.With().Str("job", job.Kind).Str("repository", repo.FullName()).Logger().WithContext(ctx)
	}
	addFunc(r, func(ctx context.Context, job *river.Job[args.FirstAudit]) error {
		repo := job.Args.Repo
		if wait := o.Forge.WaitForAllowance(repo.InstallationID); wait > 0 {
			return river.JobSnooze(wait)
		}
		return r.attempt(inRepo(ctx, job.JobRow, repo), job.JobRow,
			func(ctx context.Context) error { return worker.FirstAudit(ctx, repo) },
			func(ctx context.Context, reason string) error { return worker.GiveUpFirstAudit(ctx, repo, reason) })
	})
	addFunc(r, func(ctx context.Context, job *river.Job[args.Confirm]) error {
		repo := job.Args.Repo
		return r.attempt(inRepo(ctx, job.JobRow, repo), job.JobRow, func(ctx context.Context) error { return periodic.Confirm(ctx, repo) }, nil)
	})
	addFunc(r, func(ctx context.Context, job *river.Job[args.FollowSARIF]) error {
		if wait := time.Until(job.Args.NotBefore); wait > 0 {
			return river.JobSnooze(wait)
		}
		follow := func(ctx context.Context) error { return replier.FollowSARIF(ctx, job.Args.Repo, job.Args.Upload) }
		return r.attempt(inRepo(ctx, job.JobRow, job.Args.Repo), job.JobRow, follow, nil)
	})

	addFunc(r, func(ctx context.Context, _ *river.Job[args.Sweep]) error { return periodic.Sweep(ctx) })
	addFunc(r, func(ctx context.Context, _ *river.Job[args.Schedule]) error { return periodic.Schedule(ctx) })
	addFunc(r, func(ctx context.Context, _ *river.Job[args.Redeliver]) error { return periodic.Redeliver(ctx) })
	return r.workers
}
