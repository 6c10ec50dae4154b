package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/pipeproof/pipeproof/app/forge"
)

const (
	reconcileEvery = 150 // times the pace
	// GitHub lists a delivery only once it has ended, so the list is read again this far back.
	listingLag = 2 * time.Minute
)

type reconcileArgs struct{}

func (reconcileArgs) Kind() string { return "reconcile" }
func (reconcileArgs) InsertOpts() river.InsertOpts {
	// After a long outage one pass may outlast the period.
	alone := river.UniqueOpts{ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled, rivertype.JobStateRetryable,
	}}
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 1, UniqueOpts: alone}
}

// reconcile asks for the webhooks that were missed, since GitHub never tries again by itself.
// One that is missed once more is listed anew, and so is asked for by the next pass.
func (w *Workers) reconcile(ctx context.Context, _ *river.Job[reconcileArgs]) error {
	since, err := w.Store.Reconciled(ctx)
	if err != nil {
		return err
	}
	missed, upTo, err := w.Forge.MissedDeliveries(ctx, since.Add(-listingLag))
	if err == nil {
		err = w.redeliver(ctx, missed)
	}
	switch wait, limited := forge.RateLimited(err); {
	case limited:
		return river.JobSnooze(wait)
	case errors.Is(err, forge.ErrNoCredentials):
		return nil
	case err != nil:
		w.Log.Warn().Err(err).Msg("Missed webhooks could not all be asked for, and will be later")
		return nil
	case upTo.IsZero():
		return nil
	}
	return w.Store.SaveReconciled(ctx, upTo)
}

func (w *Workers) redeliver(ctx context.Context, missed []forge.Delivery) (failure error) {
	var guids []string
	for _, delivery := range missed {
		guids = append(guids, delivery.GUID)
	}
	unseen, err := w.Store.Unseen(ctx, guids)
	if err != nil {
		return err
	}
	slices.Sort(unseen)
	for _, delivery := range missed {
		if _, wanted := slices.BinarySearch(unseen, delivery.GUID); !wanted {
			continue
		}
		w.Log.Info().Str("delivery", delivery.GUID).Int("status", delivery.Code).Msg("Asking for a missed webhook")
		err := w.Publisher.Redeliver(ctx, delivery)
		if _, limited := forge.RateLimited(err); limited || ctx.Err() != nil {
			return err
		} else if err != nil && !forge.Permanent(err) { // as it is for one that is too old
			failure = err
		}
	}
	return failure
}
