package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var cachePoisoning = Rule{
	ID: "cache-poisoning", Agent: record.SupplyChain,
	Title:  "A release is built from a cache",
	Why:    "Any job on the default branch can write the cache, so code that ran there once can end up in what is published.",
	Advice: "Turn the cache off in jobs that publish.",
	Grading: "Medium in a job that publishes, or that a publishing job waits for. Low in any other job that only releases or tags start. " +
		"A cache that is switched by an expression is let pass.",
	step: func(p *pass, step *flow.Step) {
		off, restores := restoresCache(step)
		if !restores || containsAny(step.If.Text(), "github.ref", "event_name") {
			return
		}
		job := step.Job
		for job.Caller != nil {
			job = job.Caller
		}
		releaseOnly := len(job.Workflow.Triggers) > 0 && !slices.ContainsFunc(job.Workflow.Triggers, isEverydayTrigger)
		publishes := slices.ContainsFunc(revisit(step.Job, step.Job.Steps), func(s *flow.Step) bool { return s.Parent == nil && publishesRelease(s.Step) })
		feeds := uploadsArtifact(step.Job.Job) && slices.ContainsFunc(job.Dependents(), func(j *pipeline.Job) bool {
			return slices.ContainsFunc(j.Steps, publishesRelease)
		})
		runsForReleases := releaseOnly && slices.ContainsFunc(job.Workflow.Triggers, isReleaseTrigger)
		if publishes || feeds || runsForReleases {
			p.report(hit{
				at: step.Uses.Node.Pos, severity: severityIf(publishes || feeds, record.Medium, record.Low), subject: step.Uses.Name(),
				message: code(step.Uses.Name()) + " restores a cache in a job that makes a release.", advice: off,
			})
		}
	},
}

func isReleaseTrigger(t *pipeline.Trigger) bool {
	namesReleases := t.Tags != nil || strings.Contains(strings.Join(t.Branches, " "), "release")
	pushesRelease := t.Event == "push" && namesReleases
	return t.Event == "release" || pushesRelease
}

func isEverydayTrigger(t *pipeline.Trigger) bool {
	return !isReleaseTrigger(t) && !oneOf(t.Event, "workflow_dispatch", "workflow_call")
}

func uploadsArtifact(job *pipeline.Job) bool {
	return slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool { return step.Uses.Name() == "actions/upload-artifact" })
}

func publishesRelease(step *pipeline.Step) bool {
	switch step.Uses.Name() {
	case "pypa/gh-action-pypi-publish", "rubygems/release-gem", "js-devtools/npm-publish", "softprops/action-gh-release",
		"ncipollo/release-action", "svenstaro/upload-release-action", "changesets/action":
		return true
	case "goreleaser/goreleaser-action":
		return !containsAny(step.With.Get("args").Text(), "--snapshot", "check")
	case "docker/build-push-action":
		return step.With.Get("push").IsTrue()
	}
	script := step.Run.Text()
	publishes := containsAny(script, "gh release create", "gh release upload") || containsAny(script, ecosystem.PublishCommands()...)
	return publishes && !strings.Contains(script, "--dry-run")
}

// cacheSwitches maps an action to the input that turns its cache on, and says whether it is on unless set.
var cacheSwitches = map[string]struct {
	input     string
	byDefault bool
}{
	"actions/setup-go": {"cache", true}, "actions/setup-node": {"cache", false}, "actions/setup-python": {"cache", false},
	"actions/setup-java": {"cache", false}, "actions/setup-dotnet": {"cache", false}, "astral-sh/setup-uv": {"enable-cache", true},
	"ruby/setup-ruby": {"bundler-cache", false}, "pyo3/maturin-action": {"sccache", false}, "jdx/mise-action": {"cache", true},
	"mlugg/setup-zig": {"use-cache", true}, "actions-rust-lang/setup-rust-toolchain": {"cache", true},
}

// restoresCache also says how to stop it.
func restoresCache(step *flow.Step) (advice string, restores bool) {
	switch name := step.Uses.Name(); name {
	case "actions/cache", "actions/cache/restore", "swatinem/rust-cache":
		return "Remove the step, or set `lookup-only: true`.", isOff(step.With.Get("lookup-only"))
	case "gradle/actions/setup-gradle":
		return "Set `cache-disabled: true`.", isOff(step.With.Get("cache-disabled"))
	case "mozilla-actions/sccache-action", "hendrikmuhs/ccache-action":
		return "Remove the step.", true
	default:
		toggle, ok := cacheSwitches[name]
		value := step.With.Get(toggle.input)
		if !ok || value.HasExpr() {
			return "", false
		}
		if toggle.byDefault {
			return "Set " + code(toggle.input+": false") + ".", value == nil || !isOff(value)
		}
		return "Remove " + code(toggle.input) + ".", !isOff(value)
	}
}

func isOff(value *pipeline.Node) bool { return value.Text() == "" || value.IsFalse() }
