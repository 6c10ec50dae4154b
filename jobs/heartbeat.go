package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

const (
	// A job is taken for lost after this many heartbeats without it.
	missedBeats  = 15
	shortestBeat = time.Second
)

// roster is River middleware that knows which jobs this process is running, and times them.
type roster struct {
	river.MiddlewareDefaults
	metrics *metrics.Set

	mu      sync.Mutex
	running map[int64]bool
}

func (r *roster) Work(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	r.set(job.ID, true)
	defer r.set(job.ID, false)
	if job.AttemptedAt != nil {
		r.metrics.GetOrCreatePrometheusHistogramExt(fmt.Sprintf(`pipeproof_job_wait_seconds{queue=%q}`, job.Queue), jobSeconds).
			Update(max(0, job.AttemptedAt.Sub(job.ScheduledAt).Seconds()))
	}
	began := time.Now()
	err := work(ctx)
	r.metrics.GetOrCreatePrometheusHistogramExt(fmt.Sprintf(`pipeproof_job_seconds{kind=%q}`, job.Kind), jobSeconds).UpdateDuration(began)
	ending := "done"
	if _, snoozed := errors.AsType[*river.JobSnoozeError](err); snoozed {
		ending = "postponed"
	} else if err != nil {
		ending = "failed"
	}
	r.metrics.GetOrCreateCounter(fmt.Sprintf(`pipeproof_jobs_total{kind=%q,ending=%q}`, job.Kind, ending)).Inc()
	return err
}

var jobSeconds = []float64{0.1, 0.5, 2, 10, 60, 300, 900, 3600}

// set keeps a job that has ended for one more heartbeat, while River stores its result.
func (r *roster) set(id int64, running bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[id] = running
}

func (r *roster) take() []int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	ids := slices.Collect(maps.Keys(r.running))
	maps.DeleteFunc(r.running, func(_ int64, running bool) bool { return !running })
	return ids
}

// Heartbeat returns what a process that runs jobs must do, and how often: say which it has, put
// back those of processes that have died, and let installations take turns. It is no River
// job, since it must go on while every worker is busy.
func (w *Workers) Heartbeat() (time.Duration, func(context.Context) error) {
	process, every := rand.Text(), max(w.Pace, shortestBeat)
	return every, func(ctx context.Context) error {
		silence := missedBeats * every
		ctx, cancel := context.WithTimeout(ctx, silence/2)
		defer cancel()
		if err := w.Store.Beat(ctx, process, w.roster.take()); err != nil {
			return err
		}
		kinds, err := w.Store.Rescue(ctx, silence)
		if len(kinds) > 0 {
			w.Metrics.GetOrCreateCounter("pipeproof_jobs_rescued_total").Add(len(kinds))
			w.Log.Warn().Strs("jobs", kinds).Msg("Took back jobs whose process has stopped answering")
		}
		return errors.Join(err, w.Store.Share(ctx))
	}
}
