package forge

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
)

// Delivery is one try of GitHub's at sending a webhook.
type Delivery = ghapp.Delivery

// MissedDeliveries lists, oldest first, the webhooks since a time whose newest try failed
// and is worth repeating. upTo is the time of the newest try of any webhook.
func (f *Forge) MissedDeliveries(ctx context.Context, since time.Time) (missed []Delivery, upTo time.Time, err error) {
	seen := map[string]bool{}
	err = f.app.Deliveries(ctx, func(d Delivery) bool {
		if d.Time.After(upTo) {
			upTo = d.Time
		}
		isRecent, isNewestTry := !d.Time.Before(since), !seen[d.GUID]
		arrived := d.Code/100 == 2
		wouldBeRefusedAgain := d.Code == http.StatusBadRequest || d.Code == http.StatusRequestEntityTooLarge
		if isRecent && isNewestTry && !arrived && !wouldBeRefusedAgain {
			missed = append(missed, d)
		}
		seen[d.GUID] = true
		return isRecent
	})
	slices.Reverse(missed)
	return missed, upTo, err
}
