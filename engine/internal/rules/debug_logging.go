package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var debugLogging = envRule(Rule{
	ID: "debug-logging", Agent: record.SupplyChain,
	Title:   "Debug logging is always on",
	Why:     "Debug logs print variables and commands in full, including secrets in forms that masking misses.",
	Advice:  "Remove it, and turn on debug logging for a single run when you need it.",
	Grading: "High for GitLab's `CI_DEBUG_TRACE`, which prints every variable. Otherwise medium.",
}, func(p *pass, env *pipeline.Node) {
	for _, pair := range env.Pairs() {
		name := pair.Key.Value
		isOn := pair.Value.IsTrue() || pair.Value.Text() == "1"
		if oneOf(name, "ACTIONS_STEP_DEBUG", "ACTIONS_RUNNER_DEBUG", "CI_DEBUG_TRACE", "CI_DEBUG_SERVICES") && isOn {
			p.report(hit{
				at: pair.Key.Pos, severity: severityIf(name == "CI_DEBUG_TRACE", record.High, record.Medium), subject: name,
				message: code(name) + " is set for every run.",
			})
		}
	}
})
