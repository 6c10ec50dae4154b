package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var maskedExitCode = Rule{
	ID: "masked-exit-code", Agent: record.FalseGreen,
	Title:  "A check can fail while the job stays green",
	Why:    "The pipeline reports success on broken code, so the fault is merged and found later by someone else.",
	Advice: "Let the command's exit code end the step.",
	Grading: "High for tests in a workflow that runs on pushes or pull requests. Medium for linters, type checks and builds, " +
		"and where a later step may judge the result. It covers pipes without `pipefail`, `|| true`, `set +e`, `a && b` " +
		"in mid-script, background jobs, PowerShell's last-command rule, `continue-on-error` and GitLab's `allow_failure`. " +
		"Only commands that check code count, so `rm x || true` is not a finding.",
	step: checkMaskedStep, job: checkMaskedJob,
}

func checkMaskedStep(p *pass, step *flow.Step) {
	isAfterScript := p.onGitLab() && step.ContinueOnError.IsTrue()
	if step.Script == nil || step.Job.ContinueOnError.IsTrue() || isAfterScript {
		return
	}
	checks := checksOf(step)
	if len(checks) == 0 {
		return
	}
	if step.ContinueOnError.IsTrue() {
		checkContinueOnError(p, step, checks)
		return
	}
	for _, m := range findMasks(step, checks) {
		severity := maskSeverity(step, m.check)
		mayBeNoticed := m.doubtful || judgedLater(step, m)
		if severity == record.High && mayBeNoticed {
			severity = record.Medium
		}
		if m.check.Kind == ecosystem.Build && m.deliberate {
			severity = record.Low
		}
		p.report(hit{
			at: m.at, severity: severity, subject: m.check.Name, advice: m.advice, fix: m.fix,
			message: "A failure of " + code(m.check.Name) + " is lost: " + m.how + ".",
		})
	}
}

// check is a command that checks code.
type check struct {
	ecosystem.Check
	command *shell.Command
}

func checksOf(step *flow.Step) []check {
	var checks []check
	for _, c := range step.Commands() {
		if found, ok := ecosystem.Classify(c.Argv()); ok {
			checks = append(checks, check{found, c})
		}
	}
	return checks
}

func gravest(checks []check) check {
	if i := slices.IndexFunc(checks, func(c check) bool { return c.Kind == ecosystem.Test }); i >= 0 {
		return checks[i]
	}
	return checks[0]
}

// meantToFail reports whether a name says that nobody relies on the result.
func meantToFail(names ...string) bool {
	name := strings.ToLower(strings.Join(names, " "))
	return hasWord(name, "experimental", "nightly", "optional", "informational", "advisory", "flaky", "quarantine", "quarantined",
		"unstable", "canary", "beta", "baseline", "benchmark", "benchmarks", "bench", "warm", "warmup") ||
		containsAny(name, "non-blocking", "nonblocking", "best effort", "best-effort", "allow fail", "allowed to fail", "may fail")
}

func maskSeverity(step *flow.Step, c check) record.Severity {
	guards := step.Events.Unknown() || slices.ContainsFunc([]string{"push", "pull_request", "pull_request_target", "merge_group"}, step.Events.Has)
	line := strings.Join(c.command.Args, " ")
	switch {
	case meantToFail(step.Name.Text(), step.Job.ID, step.Job.Name.Text()), flow.RunsAfterFailure(step.Condition) && c.Kind != ecosystem.Test:
		return record.Low
	case c.Kind != ecosystem.Test || !guards || containsAny(line, "-bench", "--bench", "-list", "--no-run", "-DskipTests", "--update", "-update"):
		return record.Medium
	default:
		return record.High
	}
}

// judgedLater reports whether something later in the job may still turn it red for the same failure.
// That can only excuse a finding, so the look into a long script is cut short.
func judgedLater(step *flow.Step, m mask) bool {
	const reach = 100
	for _, later := range append([]*flow.Step{step}, stepsSoonAfter(step)...) {
		name := later.Uses.Name()
		if containsAny(name, "test-report", "junit", "test-result", "test-summary", "flaky", "analytics-uploader") {
			return true
		}
		commands := later.Commands()
		if later == step {
			commands = commands[slices.Index(commands, m.check.command)+1:]
		}
		for _, c := range commands[:min(len(commands), reach)] {
			again, _ := ecosystem.Classify(c.Argv())
			reads := m.output != "" && strings.Contains(strings.Join(c.Args, " "), m.output) && !passesOn(c)
			runsCheckAgain := again.Name == m.check.Name && covers(c, m.check.command)
			failsLater := c.Is("exit") && !c.Has("0") && later != step
			if reads || runsCheckAgain || failsLater {
				return true
			}
		}
	}
	return false
}

// covers reports whether a run of a tool is narrowed by nothing that an earlier run was not.
func covers(later, earlier *shell.Command) bool {
	return !slices.ContainsFunc(later.Operands(), func(operand string) bool { return !slices.Contains(earlier.Args, operand) })
}

func checkContinueOnError(p *pass, step *flow.Step, checks []check) {
	if step.ID != "" && p.readsOutcome(step) {
		return
	}
	c := gravest(checks)
	severity := maskSeverity(step, c)
	switch {
	case c.Kind != ecosystem.Test:
		severity = record.Low
	case severity == record.High && judgedLater(step, mask{check: c}):
		severity = record.Medium
	}
	p.report(hit{
		at: step.ContinueOnError.Pos, severity: severity, subject: c.Name,
		message: "A failure of " + code(c.Name) + " is lost: the step has `continue-on-error`, and nothing reads its outcome.",
		advice:  "Remove `continue-on-error`, and give the steps that must still run `if: ${{ !cancelled() }}`.",
	})
}

func (p *pass) readsOutcome(step *flow.Step) bool {
	prefix := "steps." + strings.ToLower(step.ID) + "."
	owner := step.Job.Node
	if step.Action != nil {
		owner = step.Action.Root
	}
	if p.stepsRead.owner != owner {
		p.stepsRead.owner, p.stepsRead.names = owner, map[string]bool{}
		names := flow.Names(owner)
		for _, other := range revisit(step.Job, step.Job.Steps) {
			if other.Action == step.Action {
				names = append(names, flow.NamesIn(other.Condition)...)
			}
		}
		for _, name := range names {
			parts := strings.SplitN(name, ".", 4)
			p.stepsRead.names[strings.Join(parts[:min(len(parts), 3)], ".")] = true
		}
	}
	return slices.ContainsFunc([]string{"steps", "steps.*", "steps.*.outcome", "steps.*.conclusion", "steps.*.outputs", prefix + "outcome", prefix + "outputs"},
		func(name string) bool { return p.stepsRead.names[name] })
}

// checkMaskedJob leaves a GitHub job that may fail alone unless something relies on it, since its own check still shows red.
func checkMaskedJob(p *pass, job *flow.Job) {
	if !job.ContinueOnError.IsTrue() || meantToFail(job.ID, job.Name.Text()) || job.Node.Get("when").Text() == "manual" {
		return
	}
	var checks []check
	for _, step := range job.Steps {
		checks = append(checks, checksOf(step)...)
	}
	if len(checks) == 0 {
		return
	}
	c, key := gravest(checks), "continue-on-error"
	if job.Workflow.Platform == pipeline.GitLab {
		key = "allow_failure"
	} else if len(job.Dependents()) == 0 && !p.required(job.Job) {
		return
	}
	p.report(hit{
		at: job.ContinueOnError.Pos, severity: severityIf(c.Kind == ecosystem.Test, record.Medium, record.Low), subject: key,
		message: "A failure of " + code(c.Name) + " does not stop the pipeline: the job has " + code(key) + ".",
		advice:  "Remove " + code(key) + ", or move the checks that may fail to a job that nothing waits for.",
	})
}
