package jobs

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Beyond this, a run's events are only in its record.
const maxLiveEvents = 5000

// eventFeed holds a run's events until they are stored for the dashboard, so that the run never waits for the database.
type eventFeed struct {
	mu      sync.Mutex
	waiting []string
	count   int
}

func (f *eventFeed) add(event record.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if data, err := json.Marshal(event); err == nil && f.count < maxLiveEvents {
		f.waiting, f.count = append(f.waiting, string(data)), f.count+1
	}
}

func (w *Workers) storeEvents(ctx context.Context, task *store.Task, feed *eventFeed) {
	feed.mu.Lock()
	events := feed.waiting
	feed.waiting = nil
	feed.mu.Unlock()
	if len(events) == 0 {
		return
	}
	for i, event := range events {
		events[i] = w.Redactor.Text(event)
	}
	if err := w.Store.AddEvents(ctx, task, events); err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("Live events could not be stored")
	}
}
