package work

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	// Each update of a check costs three requests to GitHub.
	updateCheckEvery = 30 * time.Second
	storeEventsEvery = time.Second
	// Beyond this many, a run's events are only in its record.
	maxLiveEvents = 5000
	spendTimeout  = 30 * time.Second
)

// progressFeed collects one run's events, and stores them from a goroutine of its
// own, so that the engine's listener never waits for the database.
type progressFeed struct {
	*Runner
	task   *task.Task
	commit string

	mu sync.Mutex
	// These have not been stored yet.
	events  []string
	spent   config.Allowance
	message string
	// count is of all the events that were kept.
	count int
}

// add is the engine's listener.
func (f *progressFeed) add(event record.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.message = event.Message
	if usage := event.Usage; usage != nil {
		f.spent.Tokens += usage.Tokens()
		f.spent.Dollars += usage.Dollars
	}
	if data, err := json.Marshal(event); err == nil && f.count < maxLiveEvents {
		f.events = append(f.events, string(data))
		f.count++
	}
}

// start stores what is collected, until stop has stored the rest.
func (f *progressFeed) start(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		storeTicks, checkTicks := time.Tick(f.Waits.Of(storeEventsEvery)), time.Tick(f.Waits.Of(updateCheckEvery))
		for {
			select {
			case <-done:
				f.storeSpending(ctx)
				f.storeEvents(ctx)
				return
			case <-storeTicks:
				f.storeSpending(ctx)
				f.storeEvents(ctx)
			case <-checkTicks:
				f.updateCheck(ctx)
			}
		}
	})
	return func() { close(done); running.Wait() }
}

// take returns a field of the feed, and empties it.
func take[T any](f *progressFeed, field *T) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	var empty T
	value := *field
	*field = empty
	return value
}

// storeSpending ignores cancellation, since a run that is cancelled has cost money too.
func (f *progressFeed) storeSpending(ctx context.Context) {
	spent := take(f, &f.spent)
	if spent == (config.Allowance{}) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spendTimeout)
	defer cancel()
	if err := f.Store.Spend(ctx, f.task.Repo.InstallationID, spent); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("A model's cost could not be counted")
	}
}

func (f *progressFeed) storeEvents(ctx context.Context) {
	events := take(f, &f.events)
	if len(events) == 0 {
		return
	}
	for i, event := range events {
		events[i] = f.Redactor.Text(event)
	}
	if err := f.Store.AddEvents(ctx, f.task, events); err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("Live events could not be stored")
	}
}

// updateCheck shows the newest event in the task's last check, which is the one that waits for the sandbox.
func (f *progressFeed) updateCheck(ctx context.Context) {
	message := take(f, &f.message)
	if message == "" {
		return
	}
	checks := f.task.Kind.Traits().Checks
	progress := markdown.Progress(f.commit, f.Redactor.Text(message))
	err := f.Queue.Transact(ctx, func(tx *queue.Tx) error {
		if running, err := tx.Store.SaveProgress(ctx, f.task, checks[len(checks)-1].Kind, progress); !running {
			return err
		}
		return tx.Publish(ctx, f.task)
	})
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("Progress could not be shown")
	}
}
