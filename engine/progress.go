package engine

import (
	"context"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

type progressKey struct{}

// WithProgress returns a context whose work reports each of its events to tell,
// in order and one call at a time. [Options.Progress] hears of all work at once.
func WithProgress(ctx context.Context, tell func(record.Event)) context.Context {
	return context.WithValue(ctx, progressKey{}, &listener{tell: tell})
}

// ReportProgress passes an event to the function that [WithProgress] was given, if any.
func ReportProgress(ctx context.Context, event record.Event) {
	if l, ok := ctx.Value(progressKey{}).(*listener); ok {
		l.send(event)
	}
}

// progress returns the function through which a run says what it is doing.
func (e *Engine) progress(ctx context.Context, run *record.Run) func(string) {
	return func(message string) {
		e.emit(ctx, run, record.Event{Time: time.Now().UTC(), Stage: string(run.Kind), Message: message})
	}
}

// emit adds an event to a run, and tells the listeners.
func (e *Engine) emit(ctx context.Context, run *record.Run, event record.Event) {
	e.events.Lock()
	run.Events = append(run.Events, event)
	if event.Usage != nil {
		run.Usage.Add(*event.Usage)
	}
	e.events.Unlock()

	ReportProgress(ctx, event)
	e.listener.send(event)
}

// A listener is told events one at a time, with no lock held. A goroutine that
// finds it busy leaves its event for the one that is calling it, and goes on.
type listener struct {
	tell func(record.Event)

	mu      sync.Mutex
	waiting []record.Event
	busy    bool
}

func (l *listener) send(event record.Event) {
	if l.tell == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, event)
	if l.busy {
		return
	}
	l.busy = true
	defer func() { l.busy = false }()
	for len(l.waiting) > 0 {
		next := l.waiting[0]
		l.waiting = l.waiting[1:]
		l.tellUnlocked(next)
	}
}

func (l *listener) tellUnlocked(event record.Event) {
	l.mu.Unlock()
	defer l.mu.Lock()
	l.tell(event)
}
