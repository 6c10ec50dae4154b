package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

// holdsPower reports whether a job is known to have something to steal.
func holdsPower(job *flow.Job) bool { return job.HasSecrets || job.WriteToken() }

// codeSeverity grades a place where a value becomes code, by who writes the value,
// what lets them in, and what the job holds.
func codeSeverity(step *flow.Step, v flow.Value) record.Severity {
	event, power := step.Events.Carrier(v), holdsPower(step.Job)
	switch {
	case v.Trust < flow.Outsider || event.Gate == flow.Closed:
		return record.Low
	case event.Gate < flow.Open:
		return record.Medium
	case event.Privileged() && power:
		return record.Critical
	case event.Privileged() || power || step.Job.Token == nil:
		return record.High
	default:
		return record.Medium
	}
}

// whoWrites says who chooses a value, and what the job would give them.
func whoWrites(step *flow.Step, v flow.Value) string {
	event := step.Events.Carrier(v)
	switch {
	case v.Trust < flow.Outsider && step.Events.Unknown():
		return "Whoever calls this chooses " + code(v.Origin) + "."
	case v.Trust < flow.Outsider || event.Gate == flow.Closed:
		return "Someone with write access chooses " + code(v.Origin) + "."
	}
	origin := v.Origin
	if !strings.Contains(origin, " ") {
		origin = code(origin)
	}
	if event.Gate < flow.Open {
		return "An outsider chooses " + origin + ", though the job stands behind an approval or a check."
	}
	return "An outsider chooses " + origin + holdings(step.Job) + "."
}

func holdings(job *flow.Job) string {
	switch {
	case job.HasSecrets && job.WriteToken():
		return ", and the job has secrets and a write token"
	case job.HasSecrets:
		return ", and the job has secrets"
	case job.WriteToken():
		return ", and the job has a write token"
	default:
		return ""
	}
}

// severityIf picks between two severities.
func severityIf(condition bool, then, otherwise record.Severity) record.Severity {
	if condition {
		return then
	}
	return otherwise
}

// matchesUses reports whether a pattern such as actions/* names an action, or the repository that holds it.
func matchesUses(patterns []string, uses *pipeline.Uses) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, ref, exact := strings.Cut(pattern, "@")
		pattern = strings.ToLower(pattern)
		named := pattern == "*" || doublestar.MatchUnvalidated(pattern, uses.Name()) || doublestar.MatchUnvalidated(pattern, repoOf(uses))
		coversRef := !exact || ref == uses.Ref
		return named && coversRef
	})
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func oneOf(text string, options ...string) bool { return slices.Contains(options, text) }

// hasWord reports whether a name, cut at punctuation, has any of these words.
func hasWord(name string, words ...string) bool {
	return slices.ContainsFunc(wordsOf(name), func(word string) bool { return slices.Contains(words, word) })
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

// stepsAfter returns the steps of the job that follow this one.
func stepsAfter(step *flow.Step) []*flow.Step {
	return revisit(step.Job, step.Job.Steps[step.Index+1:])
}

// maxRevisits is how often each of a job's steps may be looked at on behalf of others. It keeps the cost of an audit
// linear. To stop looking would hide a fault behind padding, so the file counts as unread.
const maxRevisits = 300

// tooCostly is the panic that ends the audit of one file.
type tooCostly string

// revisit counts a look at some of a job's steps.
func revisit(job *flow.Job, steps []*flow.Step) []*flow.Step {
	job.Revisited += len(steps)
	if job.Revisited > maxRevisits*len(job.Steps) {
		panic(tooCostly(fmt.Sprintf("the job %s has too many steps that each bear on the others, so split it", code(job.ID))))
	}
	return steps
}

// stepsSoonAfter is for a look that can only excuse a finding, and so may be cut short.
func stepsSoonAfter(step *flow.Step) []*flow.Step {
	const reach = 60
	later := step.Job.Steps[step.Index+1:]
	return later[:min(len(later), reach)]
}
