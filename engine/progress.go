package engine

import (
	"context"

	"github.com/pipeproof/pipeproof/engine/record"
)

type progressKey struct{}

// WithProgress returns a context whose work reports each of its events to tell,
// which must not block. [Options.Progress] hears of all work at once.
func WithProgress(ctx context.Context, tell func(record.Event)) context.Context {
	return context.WithValue(ctx, progressKey{}, tell)
}

// ReportProgress passes an event to the function that [WithProgress] was given, if any.
func ReportProgress(ctx context.Context, event record.Event) {
	if tell, ok := ctx.Value(progressKey{}).(func(record.Event)); ok {
		tell(event)
	}
}
