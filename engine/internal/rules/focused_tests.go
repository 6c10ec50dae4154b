package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/record"
)

var focusedTest = Rule{
	ID: "focused-test", Agent: record.FalseGreen,
	Title:   "`.only` keeps every other test from running",
	Why:     "The suite passes on one test, and nobody sees that the rest no longer run.",
	Advice:  "Remove `.only`, and set `forbidOnly: !!process.env.CI` in Playwright's configuration.",
	Grading: "High, or medium when a Playwright configuration has `forbidOnly`, which makes the run fail.",
	spec: func(p *pass, spec *playwright.Spec) {
		for _, call := range spec.Calls {
			if call.Method() == "only" && call.Declares() {
				at := call.Pos()
				at.Column--
				p.report(hit{
					at: call.Pos(), severity: severityIf(p.forbidsOnly(), record.Medium, record.High), subject: call.Test,
					message: "Only " + code(call.Test) + " runs.", fix: edit.Fix(edit.ReplaceText(at, ".only", "")),
				})
			}
		}
	},
}

func (a *audit) forbidsOnly() bool {
	return slices.ContainsFunc(a.Repo.Paths, func(name string) bool {
		if !strings.HasPrefix(path.Base(name), "playwright.") {
			return false
		}
		data, _ := pipeline.ReadFile(a.FS, name) // one that cannot be read forbids nothing
		return strings.Contains(string(data), "forbidOnly") && !strings.Contains(string(data), "forbidOnly: false")
	})
}
