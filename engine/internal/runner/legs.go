package runner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
)

func (s *schedule) newLeg(job *pipeline.Job, name string) *Leg {
	leg := &Leg{Job: job, Name: name, Caller: job, Steps: job.Steps, origin: s.origin, event: s.event, platform: s.platformOf(job), storage: maps.Clone(s.storage)}
	if s.caller != nil {
		leg.Name, leg.Caller, leg.caveats = s.caller.Name+" / "+name, s.caller.Caller, slices.Clone(s.caller.caveats)
	}
	if command := s.settingsFor(job).Command; command != "" {
		leg.Steps = slices.DeleteFunc(slices.Clone(job.Steps), func(step *pipeline.Step) bool { return !setsUp(step) })
		leg.Steps = append(leg.Steps, &pipeline.Step{Pos: job.Pos, Index: len(job.Steps), Run: pipeline.NewString(job.Pos, command)})
	}
	for _, id := range job.Needs {
		needed := s.workflow.Job(id)
		if !s.takesFrom(job, needed) {
			continue
		}
		if s.needs[needed].assumed {
			leg.caveats = append(leg.caveats, fmt.Sprintf("a part of %s, which it needs, did not run", id))
		}
		if invention := s.needs[needed].invention; invention != "" {
			leg.caveats = append(leg.caveats, fmt.Sprintf("in %s, which it needs, %s", id, invention))
		}
	}
	return leg
}

func (w *Workspace) settingsFor(job *pipeline.Job) config.Job {
	if settings, ok := w.Settings.Jobs[path.Base(job.Workflow.File.Path)+"/"+job.ID]; ok {
		return settings
	}
	return w.Settings.Jobs[job.ID]
}

// legsOf expands a job's matrix.
func (s *schedule) legsOf(job *pipeline.Job, x *expander) ([]*Leg, error) {
	strategy, _ := x.value(job.Strategy.Node).(*eval.Object)
	value, hasMatrix := strategy.Lookup("matrix")
	if value == nil && job.Strategy.Matrix != nil {
		value, hasMatrix = x.value(job.Strategy.Matrix), true
	}
	if x.err != nil {
		return nil, x.err
	}
	combos := []combination{{values: &eval.Object{}}}
	if hasMatrix {
		matrix, ok := value.(*eval.Object)
		if !ok {
			return nil, errors.New("its matrix is not a mapping")
		}
		var err error
		if combos, err = combinations(matrix); err != nil {
			return nil, err
		}
	}
	var legs []*Leg
	for i, combo := range combos {
		x := x.with("matrix", combo.values, "strategy", eval.ObjectOf(
			"job-index", float64(i), "job-total", float64(len(combos)), "max-parallel", float64(len(combos)),
			"fail-fast", strategy.Text("fail-fast") != "false",
		))
		inMatrix := x.inventions
		leg := s.newLeg(job, cmp.Or(strings.TrimSpace(x.text(job.Name)), job.ID))
		leg.addInventions(inMatrix)
		// GitHub adds the matrix values only to a name that has no expression.
		if labelled := leg.Name + " (" + combo.label + ")"; combo.label != "" && job.Name.HasExpr() {
			leg.otherName = labelled
		} else if combo.label != "" {
			leg.Name = labelled
		}
		leg.contexts = x.scope.Contexts
		leg.start = leg.platform.Start(job, combo.values, x.scope.Status)
		leg.MayFail = x.flag(job.ContinueOnError) || leg.start.MayFail
		if x.err != nil {
			return nil, x.err
		}
		legs = append(legs, leg)
	}
	return legs, nil
}

// selects reports whether the plan's job may be this one, before its needs have run.
func (s *schedule) selects(job *pipeline.Job) bool {
	if s.caller == nil && s.workflow.Job(s.plan.Job) != nil {
		return s.workflow.Job(s.plan.Job) == job
	}
	if legs, err := s.legsOf(job, s.expanderFor(job)); err == nil && slices.ContainsFunc(legs, s.named) {
		return true
	}
	// Outputs that are not yet known may fill in the name or the matrix.
	pattern := regexp.QuoteMeta(cmp.Or(job.Name.Text(), job.ID))
	for _, segment := range job.Name.Segments() {
		if segment.Expr != nil {
			pattern = strings.Replace(pattern, regexp.QuoteMeta(job.Name.Text()[segment.Start:segment.End]), ".*", 1)
		}
	}
	if s.caller != nil {
		pattern = regexp.QuoteMeta(s.caller.Name+" / ") + pattern
	}
	fits, _ := regexp.MatchString(`^`+pattern+`( \(.*)?( / .*)?$`, s.plan.Job)
	nameIsKnownAndDiffers := job.Name.HasExpr() && len(job.Needs) == 0
	return fits && !nameIsKnownAndDiffers
}

// named reports whether the plan names this leg, or a job that it calls. GitHub cuts long names short.
func (s *schedule) named(leg *Leg) bool {
	start, isCut := strings.CutSuffix(s.plan.Job, "...")
	return slices.ContainsFunc([]string{leg.Name, cmp.Or(leg.otherName, leg.Name)}, func(name string) bool {
		fitsCut := isCut && strings.HasPrefix(name, start)
		callsIt := leg.Job.Uses != nil && strings.HasPrefix(s.plan.Job, name+" / ")
		return name == s.plan.Job || fitsCut || callsIt
	})
}

// experimental matches the versions that a matrix tries besides the ones that it depends on.
var experimental = lazy.Regexp(`(?i)nightly|beta|pinned|minimal|-dev\b|canary|` + strings.Join(builtin.AllFacts().Experimental, "|"))

func (s *schedule) chooseLegs(legs []*Leg) []*Leg {
	if i := slices.IndexFunc(legs, s.named); i >= 0 && s.plan.Job != "" {
		return legs[i : i+1]
	}
	if !s.plan.OneLeg && !s.plan.UsualLegFirst && s.plan.Instead == nil {
		return legs
	}
	drawback := func(leg *Leg) int {
		matrix := labelOf(leg.contexts.Get("matrix"))
		callsForeign := leg.Job.Uses != nil && foreignLabel().MatchString(matrix)
		switch {
		case foreignPlatform(leg) != "" || callsForeign:
			return 3
		case leg.MayFail:
			return 2
		case experimental().MatchString(matrix):
			return 1
		}
		return 0
	}
	// A leg with more steps goes first, since it may stand for those that only stop sooner.
	steps := map[*Leg]int{}
	for _, leg := range legs {
		steps[leg] = len(leg.Outline().Steps)
	}
	compare := func(a, b *Leg) int { return cmp.Or(drawback(a)-drawback(b), steps[b]-steps[a]) }
	legs = slices.SortedStableFunc(slices.Values(legs), compare)
	if best := slices.DeleteFunc(slices.Clone(legs), func(leg *Leg) bool { return compare(leg, legs[0]) != 0 }); len(best) > 0 {
		usual := mostUsual(best)
		legs = slices.Concat(legs[usual:usual+1], legs[:usual], legs[usual+1:])
	}
	if s.plan.OneLeg {
		return legs[:1]
	}
	return legs
}

var (
	stableVersion   = lazy.Regexp(`\b(stable|lts)\b`)
	numberedVersion = lazy.Regexp(`(^|, )v?\d`)
)

// mostUsual picks the leg whose toolchain is likeliest to work here. A list of versions tends to
// start with one that is years old, and to end with one that is not out yet.
func mostUsual(legs []*Leg) int {
	has := func(version *regexp.Regexp) func(*Leg) bool {
		return func(leg *Leg) bool { return version.MatchString(labelOf(leg.contexts.Get("matrix"))) }
	}
	if i := slices.IndexFunc(legs, has(stableVersion())); i >= 0 {
		return i
	}
	if has(numberedVersion())(legs[0]) {
		return (len(legs) - 1) / 2
	}
	return 0
}

var foreignLabel = lazy.Regexp(`(?i)\b(windows|macos|macosx|osx)\b`)

// foreignPlatform returns the label of a runner that is not Linux.
func foreignPlatform(leg *Leg) string {
	x := &expander{scope: eval.Scope{Contexts: leg.contexts}}
	labels := leaves(x.value(leg.Job.RunsOn))
	if i := slices.IndexFunc(labels, foreignLabel().MatchString); i >= 0 {
		return labels[i]
	}
	return ""
}

// imageOS is GitHub's name for the Ubuntu that the leg asks for.
func (l *Leg) imageOS() string {
	x := &expander{scope: eval.Scope{Contexts: l.contexts}}
	isOlder := func(label string) bool { return strings.HasPrefix(label, "ubuntu-22.04") }
	if slices.ContainsFunc(leaves(x.value(l.Job.RunsOn)), isOlder) {
		return "ubuntu22"
	}
	return "ubuntu24"
}
