package runner

import (
	"context"
	"sync/atomic"
)

type lastResultKey struct{}

// WithLastLog returns a context, and a function that gives the log of the job that last ended under it.
func WithLastLog(ctx context.Context) (context.Context, func() string) {
	last := &atomic.Pointer[Result]{}
	last.Store(&Result{})
	return context.WithValue(ctx, lastResultKey{}, last), func() string { return last.Load().Log() }
}

func noteLast(ctx context.Context, result *Result) {
	if last, ok := ctx.Value(lastResultKey{}).(*atomic.Pointer[Result]); ok {
		last.Store(result)
	}
}
