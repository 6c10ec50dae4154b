package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

// An Outline is what a leg would do, as far as that can be told before it runs. It leaves out
// the system and the versions, so legs that differ only in those have the same outline.
type Outline struct {
	// Key is the same for legs that behave alike, also under another event.
	Key string
	// Steps are those that may run.
	Steps []OutlinedStep
}

// StartsWith reports whether a leg does all that another does, in the same way, before it does more.
func (o Outline) StartsWith(other Outline) bool {
	return len(other.Steps) > 0 && strings.HasPrefix(o.Key, other.Key+"\x00")
}

// OutlinedStep is a step with its expressions filled in.
type OutlinedStep struct {
	*pipeline.Step
	Script string
	// Key is the same for steps that do the same, in any job.
	Key string
}

var (
	// versionOrSystem matches a value such as 3.12, 20.x, py312, nightly or ubuntu-latest.
	versionOrSystem = lazy.Regexp(`(?i)^((py|pypy|v)?-?\d+(\.(\d+|x))+[\w.+-]*|(py|pypy)\d+t?|(old)?stable|beta|nightly|(ubuntu|windows|macos)-[\w.-]+)$`)
	// changesEachTime matches what differs between any two pushes or pull requests.
	changesEachTime = lazy.Regexp(`^github\.(sha|head_ref|base_ref|event\.[\w.]+)$`)
	// knownLater matches what an expression can read only while the job runs.
	knownLater       = lazy.Regexp(`\b(steps|env|job)[.\[]|hashFiles|\b(failure|cancelled)\(`)
	readsEventItself = lazy.Regexp(`GITHUB_(EVENT_NAME|REF|BASE_REF)\b`)
)

// Foreign reports whether the leg runs on another system than Linux.
func (l *Leg) Foreign() bool { return l.contexts != nil && foreignPlatform(l) != "" }

// Outline says what the leg would do. For a job that was skipped, expressions stand as they are written.
func (l *Leg) Outline() Outline {
	o := newOutliner(l)
	job := l.Job
	around := o.fill(job.Workflow.Env, job.Env, job.Defaults.WorkingDirectory, job.Workflow.Defaults.WorkingDirectory)
	parts := []string{l.Caller.Workflow.File.Path, l.Caller.ID, job.File.Path, job.ID, fmt.Sprint(l.MayFail), around, o.fill(job.With)}
	var outline Outline
	for _, step := range l.Steps {
		condition, mayRun := o.condition(step.If)
		onlyStores := usesOneOf(step.Uses, []string{"actions/cache", "actions/cache/restore", "actions/cache/save", "actions/upload-artifact"})
		if !mayRun || setsUp(step) || onlyStores || leftOut(step) != "" {
			continue
		}
		key := step.Uses.Name() + o.fill(step.Run, step.With, step.Env, step.WorkingDirectory)
		outline.Steps = append(outline.Steps, OutlinedStep{Step: step, Script: o.text(step.Run), Key: around + key})
		parts = append(parts, key, condition, o.fill(step.ContinueOnError))
	}
	outline.Key = strings.Join(parts, "\x00")
	if l.contexts != nil && readsEventItself().MatchString(outline.Key) {
		outline.Key += l.github().Text("event_name") + l.github().Text("ref")
	}
	return outline
}

type outliner struct {
	// scope has no contexts for a job that was skipped.
	scope eval.Scope
	// incidental are the leg's values that name a system or a version, the longest first.
	incidental []string
}

func newOutliner(l *Leg) *outliner {
	o := &outliner{}
	if l.contexts == nil {
		return o
	}
	system := "Linux"
	if label := strings.ToLower(foreignPlatform(l)); strings.Contains(label, "windows") {
		system = "Windows"
	} else if label != "" {
		system = "macOS"
	}
	o.scope = eval.Scope{
		Contexts: l.contexts.With(eval.ObjectOf("runner", runnerContext.With(eval.ObjectOf("os", system)), "env", &eval.Object{}, "steps", &eval.Object{})),
		Status:   eval.Status{Success: true},
	}
	x := &expander{scope: o.scope}
	// A bare number is a version only where a set-up step gets it. Elsewhere it may be a shard.
	var setUp []string
	for _, step := range l.Steps {
		if setsUp(step) {
			setUp = append(setUp, leaves(x.value(step.With))...)
		}
	}
	for _, value := range slices.Concat(leaves(l.contexts.Get("matrix")), leaves(l.contexts.Get("inputs"))) {
		isSetUpVersion := slices.Contains(setUp, value) && strings.ContainsAny(value, "0123456789")
		if isSetUpVersion || versionOrSystem().MatchString(value) {
			o.incidental = append(o.incidental, value)
		}
	}
	slices.SortFunc(o.incidental, func(a, b string) int { return len(b) - len(a) })
	return o
}

// fill joins all the texts in some nodes.
func (o *outliner) fill(nodes ...*pipeline.Node) string {
	var all strings.Builder
	for _, node := range nodes {
		for _, pair := range node.Pairs() {
			all.WriteString(pair.Key.Text() + "=")
		}
		node.Walk(func(n *pipeline.Node) { all.WriteString(o.text(n) + "\n") })
		all.WriteByte(0)
	}
	return all.String()
}

func (o *outliner) text(node *pipeline.Node) string {
	if !node.HasExpr() || o.scope.Contexts == nil {
		return node.Text()
	}
	var text strings.Builder
	x := &expander{scope: o.scope}
	for _, segment := range node.Segments() {
		switch written := strings.TrimSpace(segment.Text); {
		case segment.Expr == nil || changesEachTime().MatchString(written):
			text.WriteString(segment.Text)
		case knownLater().MatchString(written):
			text.WriteString(o.unsettled(written))
		default:
			value := labelOf(x.segment(node, segment))
			for _, incidental := range o.incidental {
				value = strings.ReplaceAll(value, incidental, "*")
			}
			text.WriteString(value)
		}
	}
	return text.String()
}

// condition says whether a step may run, and what tells this leg's answer from another's where that is still open.
func (o *outliner) condition(node *pipeline.Node) (open string, mayRun bool) {
	if node == nil || o.scope.Contexts == nil {
		return "", true
	}
	if knownLater().MatchString(node.Text()) {
		return o.unsettled(node.Text()), true
	}
	x := &expander{scope: o.scope}
	return "", x.holds(node) || x.err != nil
}

var knownNow = lazy.Regexp(`\b(matrix|inputs|runner|github)(\.[\w-]+)+`)

// unsettled stands for an expression that cannot be computed yet: its text, with the values that it reads and that are known.
func (o *outliner) unsettled(expression string) string {
	for _, path := range knownNow().FindAllString(expression, -1) {
		expression += " " + labelOf(lookUp(o.scope.Contexts, path))
	}
	return expression
}
