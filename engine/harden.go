package engine

import (
	"context"
	"errors"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Harden writes fixes for the findings that the request's Attack proved, and keeps
// those that it can verify, in the run's Hardening. It changes no file of the source.
func (e *Engine) Harden(_ context.Context, _ Request) (*record.Run, error) {
	return nil, errors.New("this build cannot harden a pipeline")
}
