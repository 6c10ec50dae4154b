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

// MissedDeliveries lists the newest try of each webhook since a time that failed in a way
// which another try may not, oldest first. upTo is the time of the newest try of any.
func (f *Forge) MissedDeliveries(ctx context.Context, since time.Time) (missed []Delivery, upTo time.Time, err error) {
	seen := map[string]bool{}
	err = f.app.Deliveries(ctx, func(d Delivery) bool {
		if d.Time.After(upTo) {
			upTo = d.Time
		}
		hopeless := d.Code/100 == 2 || d.Code == http.StatusBadRequest || d.Code == http.StatusRequestEntityTooLarge
		if !hopeless && !seen[d.GUID] && !d.Time.Before(since) {
			missed = append(missed, d)
		}
		seen[d.GUID] = true
		return !d.Time.Before(since)
	})
	slices.Reverse(missed)
	return missed, upTo, err
}
