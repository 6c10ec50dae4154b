package engine

import (
	"context"
	"errors"

	"github.com/pipeproof/pipeproof/engine/record"
)

// InterruptedError is the error of work whose context was cancelled while it ran.
type InterruptedError struct {
	// SoFar has the events, and the jobs with their logs up to that moment. Its kind
	// is always run, since unfinished work has no verdict.
	SoFar *record.Run
	cause error
}

func (e *InterruptedError) Error() string { return e.cause.Error() }

// Unwrap returns the error that ended the work, and [context.Canceled].
func (e *InterruptedError) Unwrap() []error { return []error{e.cause, context.Canceled} }

// interrupted adds what a run has so far to its error, if it was cancelled.
func interrupted(ctx context.Context, run *record.Run, err error) error {
	_, fromInnerRun := errors.AsType[*InterruptedError](err)
	if fromInnerRun || !errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	soFar := record.New(record.KindRun)
	soFar.Repository, soFar.Commit, soFar.Started = run.Repository, run.Commit, run.Started
	soFar.Jobs, soFar.Events = run.Jobs, run.Events
	return &InterruptedError{SoFar: soFar.Finish(), cause: err}
}
