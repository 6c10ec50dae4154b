package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/store"
)

const (
	beatEvery    = 2 * time.Second
	shortestBeat = time.Second
	// A job is taken for lost after this many heartbeats without it.
	missedBeats = 15
)

// Heartbeat is no River job, since it must go on while every worker is busy.
type Heartbeat struct {
	// Every is how often [Heartbeat.Beat] must be called.
	Every time.Duration

	process string
	running runningJobs
	store   *store.Store
	metrics *metrics.Set
	log     zerolog.Logger
}

func newHeartbeat(o Options) *Heartbeat {
	return &Heartbeat{
		Every: max(o.Waits.Of(beatEvery), shortestBeat), process: rand.Text(), running: runningJobs{ended: map[int64]bool{}},
		store: o.Store, metrics: o.Metrics, log: o.Log,
	}
}

// Beat says which jobs this process has, requeues those of processes that have died, and lets installations take turns.
func (h *Heartbeat) Beat(ctx context.Context) error {
	silence := missedBeats * h.Every
	ctx, cancel := context.WithTimeout(ctx, silence/2)
	defer cancel()
	if err := h.store.Beat(ctx, h.process, h.running.list()); err != nil {
		return err
	}
	kinds, err := h.store.Rescue(ctx, silence)
	if len(kinds) > 0 {
		h.metrics.GetOrCreateCounter("pipeproof_jobs_rescued_total").Add(len(kinds))
		h.log.Warn().Strs("jobs", kinds).Msg("Took back jobs whose process has stopped answering")
	}
	return errors.Join(err, h.store.TakeTurns(ctx))
}

// runningJobs is River middleware that knows which jobs this process is running.
type runningJobs struct {
	river.MiddlewareDefaults

	mu sync.Mutex
	// ended has each job's ID, and whether its work has returned.
	ended map[int64]bool
}

func (r *runningJobs) Work(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	r.mu.Lock()
	r.ended[job.ID] = false
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ended[job.ID] = true
	}()
	return work(ctx)
}

// list names a job once more after it has ended, since River may still be storing its result.
func (r *runningJobs) list() []int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	ids := slices.Collect(maps.Keys(r.ended))
	maps.DeleteFunc(r.ended, func(_ int64, ended bool) bool { return ended })
	return ids
}
