package report

import (
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/record"
)

// About returns the title of a finding's rule, and why such a fault matters.
func About(f record.Finding) (title, why string) {
	if rule := rules.ByID(f.Rule); rule != nil {
		return rule.Title, rule.Why
	}
	return "The " + string(f.Agent) + " agent broke the pipeline", "The pipeline did the wrong thing when this fault was injected in a sandbox."
}
