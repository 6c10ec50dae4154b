package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/record"
)

var fixedWait = Rule{
	ID: "fixed-wait", Agent: record.Timing,
	Title:  "A test or a script waits for a fixed time",
	Why:    "The wait is too short on a busy runner, which makes the job flaky, and too long everywhere else.",
	Advice: "Wait for the thing itself: with an assertion such as `await expect(locator).toBeVisible()`, or in a script, by polling.",
	Grading: "Low in a browser test, where a pause inside a loop is taken to be polling and let pass. " +
		"Medium when an attack proves that such a wait, or a script's `sleep`, loses its race.",
	spec: func(p *pass, spec *playwright.Spec) {
		for _, call := range spec.Calls {
			waits := oneOf(call.Method(), "waitForTimeout", "wait_for_timeout") || oneOf(call.Callee, "time.sleep", "asyncio.sleep") ||
				call.Callee == "setTimeout" && len(call.Args) == 2 && oneOf(call.Args[0].Text, "resolve", "r", "res")
			if waits && !call.Looped && len(call.Args) > 0 && call.Args[len(call.Args)-1].Text != "0" {
				p.report(hit{
					at: call.Pos(), severity: record.Low, subject: call.Method() + " " + call.Args[len(call.Args)-1].Text,
					message: code(call.Method()) + " waits for a fixed time.",
				})
			}
		}
	},
}
