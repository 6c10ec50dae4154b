package rules

import (
	"cmp"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/record"
)

var skippedTest = Rule{
	ID: "skipped-test", Agent: record.FalseGreen,
	Title:   "A browser test is switched off",
	Why:     "What it covered can break with the suite still green.",
	Advice:  "Mend the test or delete it. If it holds only in some places, give the skip a condition.",
	Grading: "Low. A skip with a condition is let pass.",
	spec: func(p *pass, spec *playwright.Spec) {
		for _, call := range spec.Calls {
			always := len(call.Args) == 0 || call.Args[0].Text == "true"
			skipsCurrentTest := always && strings.HasPrefix(call.Callee, "test.")
			endsTest := call.Declares() || skipsCurrentTest
			skipsInJavaScript := endsTest && oneOf(call.Method(), "skip", "fixme")
			skips := skipsInJavaScript || oneOf(call.Callee, "pytest.mark.skip", "pytest.skip", "unittest.skip")
			if skips && !call.Conditional {
				p.report(hit{
					at: call.Pos(), severity: record.Low, subject: call.Test,
					message: code(call.Callee) + " switches off " + code(cmp.Or(call.Test, path.Base(spec.File.Path))) + " everywhere.",
				})
			}
		}
	},
}
