package jobs

import (
	"context"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// modelVerdicts is what came of the threat model that the settings name.
type modelVerdicts struct {
	threats []record.Threat
	// problem says why there are none.
	problem string
}

// validate runs the threat model, if there is one. A model that cannot be run
// must not cost the attack its result.
func (w *Workers) validate(ctx context.Context, task *store.Task, r engine.Request) (modelVerdicts, error) {
	if r.Settings.ThreatModel == "" {
		return modelVerdicts{}, nil
	}
	r.Kind = record.KindValidate
	run, err := w.execute(ctx, task, r)
	if err != nil {
		return modelVerdicts{problem: "No threat was judged: " + w.explain(err)}, ctx.Err()
	}
	return modelVerdicts{threats: run.Threats}, w.Store.SaveRun(ctx, task, run, "")
}
