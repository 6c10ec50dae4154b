package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

var jobSeconds = []float64{0.1, 0.5, 2, 10, 60, 300, 900, 3600}

// timer is River middleware that measures how long jobs wait and run, and counts how they end.
type timer struct {
	river.MiddlewareDefaults
	metrics *metrics.Set
}

func (t *timer) Work(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	if job.AttemptedAt != nil {
		t.metrics.GetOrCreatePrometheusHistogramExt(fmt.Sprintf(`pipeproof_job_wait_seconds{queue=%q}`, job.Queue), jobSeconds).
			Update(max(0, job.AttemptedAt.Sub(job.ScheduledAt).Seconds()))
	}
	began := time.Now()
	err := work(ctx)
	t.metrics.GetOrCreatePrometheusHistogramExt(fmt.Sprintf(`pipeproof_job_seconds{kind=%q}`, job.Kind), jobSeconds).UpdateDuration(began)
	ending := "done"
	if _, snoozed := errors.AsType[*river.JobSnoozeError](err); snoozed {
		ending = "postponed"
	} else if err != nil {
		ending = "failed"
	}
	t.metrics.GetOrCreateCounter(fmt.Sprintf(`pipeproof_jobs_total{kind=%q,ending=%q}`, job.Kind, ending)).Inc()
	return err
}
