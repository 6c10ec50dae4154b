package jobs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// Each update costs three requests to GitHub.
const progressEvery = 15 // times the pace

// showProgress returns a context whose newest event is shown in the check now
// and then, and all of them on the dashboard, until stop is called.
func (w *Workers) showProgress(ctx context.Context, task *store.Task, kind record.Kind, commit string) (watched context.Context, stop func()) {
	var newest atomic.Pointer[record.Event]
	var feed eventFeed
	var running sync.WaitGroup
	done := make(chan struct{})
	running.Go(func() {
		defer w.storeEvents(ctx, task, &feed)
		for ticks, often := time.Tick(progressEvery*w.Pace), time.Tick(w.Pace/2); ; {
			select {
			case <-done:
				return
			case <-often:
				w.storeEvents(ctx, task, &feed)
			case <-ticks:
				if event := newest.Swap(nil); event != nil {
					w.saveProgress(ctx, task, kind, markdown.Progress(commit, w.Redactor.Text(event.Message)))
				}
			}
		}
	})
	return engine.WithProgress(ctx, func(event record.Event) {
		newest.Store(&event)
		feed.add(event)
		w.spend(ctx, task, event.Usage)
	}), func() { close(done); running.Wait() }
}

func (w *Workers) saveProgress(ctx context.Context, task *store.Task, kind record.Kind, progress string) {
	err := w.transact(ctx, func(tx *Tx) error {
		if running, err := tx.SaveProgress(ctx, task, kind, progress); !running {
			return err
		}
		return tx.enqueue(ctx, publishOf(task.ID))
	})
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("Progress could not be shown")
	}
}
