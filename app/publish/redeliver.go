package publish

import (
	"context"

	"github.com/pipeproof/pipeproof/app/forge"
)

// Redeliver asks GitHub to send a webhook again.
func (p *Publisher) Redeliver(ctx context.Context, delivery forge.Delivery) error {
	return p.app.Redeliver(ctx, delivery.ID)
}
