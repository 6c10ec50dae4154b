package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/engine"
)

const (
	giveUpTimeout = 30 * time.Second
	// For this long, trouble at GitHub or Postgres uses up none of a job's attempts.
	outageGrace   = time.Hour
	longestSnooze = 2 * time.Minute
	// maxBrokenAnswers is how often an executor may take a job's order and give no result.
	maxBrokenAnswers = store.MaxLosses
)

var errPanic = errors.New("a bug in Pipeproof")

// attempt runs a job once, and tells River whether to wait, retry or stop. giveUp,
// if it is not nil, records why the job failed for good.
func (r *registry) attempt(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error, giveUp func(ctx context.Context, reason string) error) error {
	err := recovering(ctx, work)
	_, snoozed := errors.AsType[*river.JobSnoozeError](err)
	if err == nil || snoozed {
		return err
	}
	// Either a newer push has concluded the checks, or the server is stopping
	// and the job will run again. The sweep covers any other cancellation.
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if snooze := r.snoozeFor(ctx, job, err); snooze != nil {
		return snooze
	}
	reason, hopeless := r.redactor.Text(forge.Explain(err)), isHopeless(err)
	if timedOut := ctx.Err() != nil; timedOut {
		reason = fmt.Sprintf("it took longer than %v", timeouts[task.Queue(job.Queue)])
		// People are waiting for that reason, and the work would take as long again.
		hopeless = giveUp != nil
	}
	// River stores the error that it is given.
	redacted := errors.New(r.redactor.Text(err.Error()))
	if !hopeless && !isLastAttempt(job) {
		zerolog.Ctx(ctx).Warn().Err(err).Int("attempt", job.Attempt).Msg("The job failed and will be tried again")
		return redacted
	}
	zerolog.Ctx(ctx).Error().Err(err).Msg("The job failed for good")
	if giveUp == nil {
		return river.JobCancel(redacted)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveUpTimeout)
	defer cancel()
	return river.JobCancel(errors.Join(redacted, giveUp(ctx, reason)))
}

func recovering(ctx context.Context, work func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			zerolog.Ctx(ctx).Error().Bytes("stack", debug.Stack()).Msgf("The job panicked: %v", cause)
			err = fmt.Errorf("%w: %v", errPanic, cause)
		}
	}()
	return work(ctx)
}

func isLastAttempt(job *rivertype.JobRow) bool { return job.Attempt >= job.MaxAttempts }

// isHopeless reports whether another attempt would end the same way. A broken
// answer gets here only after [registry.snoozeFor] has allowed it its tries.
func isHopeless(err error) bool {
	return forge.IsPermanent(err) || errors.Is(err, errPanic) || errors.Is(err, engine.ErrNoSandbox) || errors.Is(err, executor.ErrBrokenAnswer)
}

// jobCounts are kept in a job's metadata. River counts the snoozes.
type jobCounts struct {
	Snoozes       int `json:"snoozes"`
	BrokenAnswers int `json:"broken_answers"`
}

// snoozeFor returns a snooze, which uses up no attempt, for an error that is likely to end by itself. Otherwise it returns nil.
func (r *registry) snoozeFor(ctx context.Context, job *rivertype.JobRow, err error) error {
	if wait, limited := forge.RateLimited(err); limited {
		zerolog.Ctx(ctx).Warn().Dur("wait", wait).Msg("GitHub's rate limit is used up")
		return river.JobSnooze(wait)
	}
	if forge.IsPermanent(err) || ctx.Err() != nil || !r.isWorthWaiting(ctx, job, err) {
		return nil
	}
	zerolog.Ctx(ctx).Warn().Err(err).Msg("The job must wait for a service, and will be tried again")
	wait := max(time.Since(job.CreatedAt)/8, r.waits.Of(timescale.FirstRetry))
	return river.JobSnooze(min(wait, r.waits.Of(longestSnooze)))
}

func (r *registry) isWorthWaiting(ctx context.Context, job *rivertype.JobRow, err error) bool {
	var counts jobCounts
	_ = json.Unmarshal(job.Metadata, &counts) // it is always an object
	switch {
	case errors.Is(err, executor.ErrUnavailable):
		return true // until the sweep finds the check overdue
	case errors.Is(err, executor.ErrBrokenAnswer):
		broken := counts.BrokenAnswers + 1
		counted := river.MetadataSet(ctx, "broken_answers", broken) == nil
		return counted && broken < maxBrokenAnswers
	case forge.IsTransient(err) || store.IsUnreachable(err):
		isYoung := time.Since(job.CreatedAt) < r.waits.Of(outageGrace)
		// An old job may have spent its time in the queue, and not in this outage.
		hasWaitedLittle := counts.Snoozes < int(outageGrace/longestSnooze)
		return isYoung || hasWaitedLittle
	}
	return false
}
