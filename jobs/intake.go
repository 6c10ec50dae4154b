package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/app/store"
)

const (
	maxShared = 100
	// With two, one transaction is prepared while the other waits for the disk.
	maxWriters = 2
	// GitHub waits 10 seconds for an answer.
	sharedTimeout = 8 * time.Second
)

// Intake records deliveries. Those of the frequent events that arrive while
// transactions are being written share the next, which costs little more than one alone.
type Intake struct {
	Queue

	mu      sync.Mutex
	waiting []*arrival
	writers int
}

type arrival struct {
	store.Delivery
	act  func(context.Context, *Tx) error
	done chan error
}

// Accept records a delivery and acts on it, in one transaction. For a delivery
// that was seen before it does neither. act may be called again after a rollback.
func (in *Intake) Accept(ctx context.Context, delivery store.Delivery, act func(context.Context, *Tx) error) error {
	a := &arrival{delivery, act, make(chan error, 1)}
	if delivery.Event == store.PullRequest || delivery.Event == store.Push || delivery.Event == store.WorkflowRun {
		in.mu.Lock()
		if in.waiting = append(in.waiting, a); in.writers < maxWriters {
			in.writers++
			go in.drain()
		}
		in.mu.Unlock()
		if <-a.done == nil {
			return nil
		}
	}
	// One bad delivery fails all that share its transaction, so each then goes alone.
	return in.write(ctx, []*arrival{a})
}

func (in *Intake) drain() {
	for {
		in.mu.Lock()
		shared := slices.Clone(in.waiting[:min(len(in.waiting), maxShared)])
		if in.waiting = slices.Delete(in.waiting, 0, len(shared)); len(shared) == 0 {
			in.writers--
		}
		in.mu.Unlock()
		if len(shared) == 0 {
			return
		}
		in.writeShared(shared)
	}
}

func (in *Intake) writeShared(shared []*arrival) {
	ctx, cancel := context.WithTimeout(context.Background(), sharedTimeout)
	defer cancel()
	err := errPanic
	defer func() {
		_ = recover() // it happens again in its own request, where the server reports it
		for _, a := range shared {
			a.done <- err
		}
	}()
	err = in.write(ctx, shared)
}

func (in *Intake) write(ctx context.Context, arrivals []*arrival) error {
	deliveries := make([]store.Delivery, len(arrivals))
	for i, a := range arrivals {
		deliveries[i] = a.Delivery
	}
	return in.transact(ctx, func(tx *Tx) error {
		wanted, err := tx.AddDeliveries(ctx, deliveries)
		for _, a := range arrivals {
			if i := slices.Index(wanted, a.GUID); i >= 0 && err == nil {
				wanted, tx.delivery = slices.Delete(wanted, i, i+1), a.GUID
				err = a.act(ctx, tx)
			}
		}
		return err
	})
}
