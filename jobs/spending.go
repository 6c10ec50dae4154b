package jobs

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

const errAllowanceSpent = forge.Refusal("the installation has spent its daily allowance for models, which starts again at midnight, UTC")

// allow gives a request what is left of its installation's day. With nothing left, a
// repair goes on without a model, and work that needs one is refused.
func (w *Workers) allow(ctx context.Context, task *store.Task, request *engine.Request) error {
	if w.Models == nil || request.Kind != record.KindRepair && request.Kind != record.KindSolve && request.Kind != record.KindSiege {
		return nil
	}
	models, err := w.Models(ctx)
	daily := models.Daily
	if err != nil || daily == (config.Allowance{}) {
		return err
	}
	spent, err := w.Store.SpentToday(ctx, task.Repo.InstallationID)
	request.Allowance = config.Allowance{Tokens: max(0, daily.Tokens-spent.Tokens), Dollars: max(0, daily.Dollars-spent.Dollars)}
	if daily.Tokens > 0 && request.Allowance.Tokens == 0 || daily.Dollars > 0 && request.Allowance.Dollars == 0 {
		if request.NoModel = true; request.Kind != record.KindRepair {
			return errAllowanceSpent
		}
	}
	return err
}

// spend counts each answer as it comes, so that a run which is cancelled counts too.
func (w *Workers) spend(ctx context.Context, task *store.Task, usage *record.Usage) {
	if usage == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	if err := w.Store.Spend(ctx, task.Repo.InstallationID, *usage); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("A model's cost could not be counted")
	}
}
