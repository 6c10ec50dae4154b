package upkeep

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
)

// GitHub lists a delivery only once it has ended, so the list is read again this far back.
const listingLag = 2 * time.Minute

// Redeliver asks for the webhooks that were missed, since GitHub never tries again by itself.
// A redelivery that fails is a new entry in GitHub's list, so the next pass asks again.
func (j *Jobs) Redeliver(ctx context.Context) error {
	since, err := j.Store.Reconciled(ctx)
	if err != nil {
		return err
	}
	missed, upTo, err := j.Forge.MissedDeliveries(ctx, since.Add(-listingLag))
	if err == nil {
		err = j.askForUnseen(ctx, missed)
	}
	switch wait, limited := forge.RateLimited(err); {
	case limited:
		return river.JobSnooze(wait)
	case errors.Is(err, forge.ErrNoCredentials):
		return nil
	case err != nil:
		j.Log.Warn().Err(err).Msg("Missed webhooks could not all be asked for, and will be later")
		return nil
	case upTo.IsZero():
		return nil
	}
	return j.Store.SaveReconciled(ctx, upTo)
}

func (j *Jobs) askForUnseen(ctx context.Context, missed []forge.Delivery) (failure error) {
	var guids []string
	for _, delivery := range missed {
		guids = append(guids, delivery.GUID)
	}
	unseen, err := j.Store.Unseen(ctx, guids)
	if err != nil {
		return err
	}
	slices.Sort(unseen)
	for _, delivery := range missed {
		if _, wanted := slices.BinarySearch(unseen, delivery.GUID); !wanted {
			continue
		}
		j.Log.Info().Str("delivery", delivery.GUID).Int("status", delivery.Code).Msg("Asking for a missed webhook")
		err := j.Publisher.Redeliver(ctx, delivery)
		if forge.IsRateLimited(err) || ctx.Err() != nil {
			return err
		}
		// GitHub refuses a delivery that is too old, which must not hold up the next pass.
		if err != nil && !forge.IsPermanent(err) {
			failure = err
		}
	}
	return failure
}
