package attack

import (
	"cmp"
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

// maxShadows bounds what a campaign spends on finding better parameters.
const maxShadows = 3

func (c *campaign) variantOf(e experiment) string {
	if len(e.kind.variants) == 0 {
		return ""
	}
	wanted := c.fitness[e.kind.name].Promoted
	if i := slices.IndexFunc(c.Only, func(only record.Experiment) bool { return only.ID == e.id() }); i >= 0 {
		wanted = c.Only[i].Variant
	}
	return e.kind.variants[max(slices.Index(e.kind.variants, wanted), 0)]
}

// lastVerdict keeps what a retired kind last saw, for as long as its job is unchanged.
// A fault that broke the job is always tried again, since a fix may lie outside the job's definition.
func (c *campaign) lastVerdict(e experiment) (outcome, bool) {
	if !c.fitness[e.kind.name].Retired {
		return outcome{}, false
	}
	definition := definitionOf(e.job)
	for _, earlier := range slices.Backward(c.History) {
		i := slices.IndexFunc(earlier.Experiments, func(old record.Experiment) bool { return old.ID == e.id() && !old.OutOfBudget })
		if i < 0 {
			continue
		}
		entry := earlier.Experiments[i]
		entry.From, entry.Retired = cmp.Or(entry.From, earlier.ID), true
		unchanged := slices.ContainsFunc(earlier.Jobs, func(job record.Job) bool { return job.Definition == definition })
		return outcome{entry, observation{verdict: entry.Verdict}}, unchanged && entry.Verdict != record.Broke
	}
	return outcome{}, false
}

// runShadows spends what is left of the budget on the first experiment of a few
// kinds with other parameters. A first attack has none, to answer sooner.
func (c *campaign) runShadows(ctx context.Context, tried []experiment) error {
	var shadows []experiment
	for _, e := range tried {
		f, known := c.fitness[e.kind.name]
		others := slices.DeleteFunc(slices.Clone(e.kind.variants), func(variant string) bool { return variant == e.variant })
		if !known || len(others) == 0 || len(shadows) == maxShadows || slices.ContainsFunc(shadows, func(s experiment) bool { return s.kind == e.kind }) {
			continue
		}
		// The same parameters are tried again for as long as they do better. Otherwise the next ones get a turn.
		next := slices.Index(others, f.Shadow)
		if f.Wins == 0 || next < 0 {
			next++
		}
		e.variant = others[next%len(others)]
		shadows = append(shadows, e)
	}
	for _, e := range shadows {
		o, err := e.conduct(ctx)
		if err != nil {
			return err
		}
		if !o.notApplicable && !o.entry.OutOfBudget {
			c.run.Shadows = append(c.run.Shadows, o.entry)
		}
	}
	return nil
}
