package attack

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A browser suite talks to its own server over loopback, which the egress proxy
// never sees. These faults come from a proxy that is put in front of the browser.
var (
	slowBackend    = &kind{name: "slow-backend", agent: record.Timing, rule: "fixed-wait", variants: []string{"2000", "3500"}}
	failingBackend = &kind{name: "failing-backend", agent: record.Network, rule: unretriedRequest, variants: []string{"503", "429"}}
)

//go:embed inject/browser.cjs
var browserProxy string

func (t *target) browserExperiments(k *kind) []experiment {
	tests := t.Tests()
	i := slices.IndexFunc(tests, func(test baseline.Check) bool {
		return strings.Contains(test.Tool()[0], "playwright") || t.loadsPlaywright(test.Step)
	})
	if i < 0 {
		return nil
	}
	step, fault, variable := tests[i].Step, "the page's own server answers its scripts late", "PIPEPROOF_DELAY_MS"
	f := finding{
		severity: record.Medium, at: tests[i].At, message: "A browser test fails when the server is a little slow.",
		advice: "Wait with an assertion that retries, such as `await expect(locator).toHaveText(…)`, instead of `waitForTimeout`.",
	}
	if k == failingBackend {
		fault, variable = "the page's own server fails one request of its scripts", "PIPEPROOF_STATUS"
		f.severity, f.message, f.advice = record.Low, "One failed request of the page fails the browser tests.", "Set `retries` in Playwright's settings for CI."
	}
	return []experiment{t.experiment(k, step, fault, func(ctx context.Context, variant string) (observation, error) {
		const preload = "/tmp/.pipeproof-browser.cjs"
		var wire tripwire
		inject := runner.Hooks{Script: func(ctx context.Context, m *runner.Machine, at int, script *runner.Script) error {
			if at != step {
				return nil
			}
			script.Env["NODE_OPTIONS"] += " --require " + preload
			script.Env[variable], script.Env["PIPEPROOF_TRIPWIRE"] = variant, tripwireFile
			return m.WriteFile(ctx, preload, browserProxy, 0o644)
		}}
		result, err := t.resume(ctx, step, runner.Options{Hooks: runner.Join(inject, wire.hooks()), Steps: step + 1})
		if err != nil || !wire.tripped {
			return notApplicable, err
		}
		return t.testsSurvive(result, step, strings.NewReplacer("answers", "answered", "fails", "failed").Replace(fault), f), nil
	})}
}

// loadsPlaywright reports whether a step opened a test that uses Playwright as a library.
func (t *target) loadsPlaywright(step int) bool {
	for name, steps := range t.Opened {
		if ecosystem.IsSource(name) && ecosystem.IsTest(name) && slices.Contains(steps, step) && strings.Contains(t.campaign.text(name), "playwright") {
			return true
		}
	}
	return false
}
