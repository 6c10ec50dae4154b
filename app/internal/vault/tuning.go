package vault

import (
	"cmp"
	"slices"

	"github.com/pipeproof/pipeproof/config"
)

// Tuning is what the settings page changes.
type Tuning struct {
	Models config.Models
	// Keys are by [Provider], so a key never goes to an address that it was not given for.
	Keys   map[string]string
	Repair config.Repair
	Limits config.Limits
}

// Provider names a model's endpoint.
func Provider(model config.Model) string { return cmp.Or(model.URL, model.API) }

// Over puts each chain and cap that is set here in place of the server's own.
func (t Tuning) Over(models config.Models) config.Models {
	chain := func(own, fallback []config.Model) []config.Model {
		if len(own) == 0 {
			return fallback
		}
		own = slices.Clone(own)
		for i := range own {
			own[i].Key = t.Keys[Provider(own[i])]
		}
		return own
	}
	models.Fix, models.Analysis = chain(t.Models.Fix, models.Fix), chain(t.Models.Analysis, models.Analysis)
	models.Advisor = chain(t.Models.Advisor, models.Advisor)
	if len(models.Fix) == 0 {
		models.Fix = models.Analysis
	}
	models.Daily.Tokens, models.Daily.Dollars = cmp.Or(t.Models.Daily.Tokens, models.Daily.Tokens), cmp.Or(t.Models.Daily.Dollars, models.Daily.Dollars)
	return models
}

// Bound gives a repository's settings the operator's defaults, and holds them to the operator's caps.
func (t Tuning) Bound(repo config.Repo) config.Repo {
	repair, limits := &repo.Repair, &repo.Sandbox
	repair.FlakeConfidence, repair.FlakeRate = cmp.Or(repair.FlakeConfidence, t.Repair.FlakeConfidence), cmp.Or(repair.FlakeRate, t.Repair.FlakeRate)
	lower(&repair.MaxReruns, t.Repair.MaxReruns)
	lower(&limits.MemoryMiB, t.Limits.MemoryMiB)
	lower(&limits.Processes, t.Limits.Processes)
	lower(&limits.CPUs, t.Limits.CPUs)
	lower(&limits.DiskMiB, t.Limits.DiskMiB)
	lower(&limits.OutputMiB, t.Limits.OutputMiB)
	lower(&limits.Minutes, t.Limits.Minutes)
	return repo
}

// lower takes zero for "not set" on either side.
func lower[T int | float64](value *T, limit T) {
	unsetOrTooHigh := *value == 0 || *value > limit
	if limit > 0 && unsetOrTooHigh {
		*value = limit
	}
}
