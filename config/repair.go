package config

import "cmp"

// Repair tunes the repair of failed jobs. A zero field keeps its default.
type Repair struct {
	// FlakeConfidence is how sure the reruns must be that a failure is no flake of FlakeRate.
	FlakeConfidence float64 `json:"flake_confidence,omitempty" yaml:"flake_confidence"`
	// FlakeRate is the rarest flake to look for: 0.1 is one run in ten.
	FlakeRate float64 `json:"flake_rate,omitempty" yaml:"flake_rate"`
	// MaxReruns caps the reruns, which are five at least.
	MaxReruns int `json:"max_reruns,omitempty" yaml:"max_reruns"`
	// ModelAttempts caps the attempts that a model gets. 0 means that none is called.
	ModelAttempts *int `json:"model_attempts,omitempty" yaml:"model_attempts"`
}

// WithDefaults fills in what the settings leave out.
func (r Repair) WithDefaults() Repair {
	r.FlakeConfidence, r.FlakeRate = cmp.Or(r.FlakeConfidence, 0.95), cmp.Or(r.FlakeRate, 0.1)
	r.MaxReruns, r.ModelAttempts = cmp.Or(r.MaxReruns, 300), cmp.Or(r.ModelAttempts, new(3))
	return r
}
