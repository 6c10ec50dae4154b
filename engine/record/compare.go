package record

import (
	"slices"
	"strings"
)

// Compare returns what head made better or worse than base: Findings are the new
// ones, and Fixed those that are gone. A finding that only moved, or whose file,
// job or step was renamed, is neither; one that became more severe is new.
//
// What only one side could judge is left out of the lists and of both scores: a
// rule that did not run, or an experiment that was inconclusive. The findings of
// a file that head could not read are not fixed, and still count against it.
func Compare(base, head *Run) *Run {
	run := New(KindCompare)
	run.Repository, run.Commit, run.Started = head.Repository, head.Commit, head.Started
	run.Files, run.Jobs, run.Events, run.Plan = head.Files, head.Jobs, head.Events, head.Plan
	run.Experiments = append(run.Experiments, head.Experiments...)
	run.Skipped = append(run.Skipped, head.Skipped...)
	run.NotRun, run.UnreadCalls = slices.Clone(head.NotRun), slices.Clone(head.UnreadCalls)
	run.Fixed = []Finding{}

	var baseScored, headScored []Finding
	pairs, gone, added := match(base.Findings, head.Findings)
	for _, pair := range pairs {
		before, after := pair[0], pair[1]
		if before.Evidence == Proved && !head.retested(base, before) && after.Evidence != Proved {
			before = after
		}
		if after.Evidence == Proved && !base.retested(head, after) && before.Evidence != Proved {
			after = before
		}
		if after.Severity.Rank() > before.Severity.Rank() {
			run.Findings = append(run.Findings, after)
		}
		baseScored, headScored = append(baseScored, before), append(headScored, after)
	}
	for _, f := range added {
		if base.couldJudge(head, f) {
			run.Findings, headScored = append(run.Findings, f), append(headScored, f)
		}
	}
	gone = slices.DeleteFunc(gone, func(f Finding) bool { return !head.couldJudge(base, f) })
	baseScored = append(baseScored, gone...)

	_, _, run.Suppressed = match(base.Suppressed, head.Suppressed)
	_, gone, _ = match(gone, run.Suppressed)
	for _, f := range gone {
		if slices.ContainsFunc(head.Skipped, func(s Skipped) bool { return s.File == f.File }) {
			headScored = append(headScored, f)
		} else {
			run.Fixed = append(run.Fixed, f)
		}
	}
	SortFindings(run.Findings)

	shared := sharedExperiments(base, head)
	run.BaseScore, run.Score = ScoreOf(baseScored, shared), ScoreOf(headScored, shared)
	if base.isPartial() || head.isPartial() {
		run.BaseScore.Partial, run.Score.Partial = true, true
	}
	return run.Finish()
}

// Unjudged returns those of some earlier findings that a run could not have found again,
// since it did not read their file or did not run their rule.
func (r *Run) Unjudged(earlier []Finding) []Finding {
	unread, unrun, found := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, skipped := range r.Skipped {
		unread[skipped.File] = true
	}
	for _, notRun := range r.NotRun {
		unrun[notRun.Rule] = true
	}
	for _, f := range r.Findings {
		found[f.Fingerprint] = true
	}
	return slices.DeleteFunc(slices.Clone(earlier), func(f Finding) bool {
		wasJudged := !unread[f.File] && !unrun[f.Rule]
		return wasJudged || found[f.Fingerprint]
	})
}

// match pairs findings by ever looser likeness, so that an exact twin is never
// taken by a distant one.
func match(base, head []Finding) (pairs [][2]Finding, gone, added []Finding) {
	content := func(f Finding) string {
		if f.ContentHash != "" {
			return f.ContentHash
		}
		return Fingerprint(f.Rule, strings.TrimSpace(f.Source), strings.ReplaceAll(f.Message, f.Job, ""))
	}
	gone, added = base, head
	for _, key := range []func(Finding) [3]string{
		func(f Finding) [3]string { return [3]string{f.Fingerprint, content(f)} },
		func(f Finding) [3]string { return [3]string{content(f), f.File, f.Job} },
		func(f Finding) [3]string { return [3]string{f.Fingerprint} },
		func(f Finding) [3]string { return [3]string{content(f), f.File} },
		func(f Finding) [3]string { return [3]string{content(f), f.Job} },
		func(f Finding) [3]string { return [3]string{content(f)} },
	} {
		waiting := map[[3]string][]int{}
		for i, f := range gone {
			waiting[key(f)] = append(waiting[key(f)], i)
		}
		taken := make([]bool, len(gone))
		var stillGone, stillAdded []Finding
		for _, f := range added {
			if twins := waiting[key(f)]; len(twins) > 0 {
				pairs, taken[twins[0]], waiting[key(f)] = append(pairs, [2]Finding{gone[twins[0]], f}), true, twins[1:]
			} else {
				stillAdded = append(stillAdded, f)
			}
		}
		for i, f := range gone {
			if !taken[i] {
				stillGone = append(stillGone, f)
			}
		}
		gone, added = stillGone, stillAdded
	}
	renamed, gone, added := matchEditedJobs(gone, added)
	return append(pairs, renamed...), gone, added
}

// matchEditedJobs pairs the findings about a job that was renamed and edited at once. It is the same job if it has kept at least half of its steps.
func matchEditedJobs(base, head []Finding) (pairs [][2]Finding, gone, added []Finding) {
	// A step that many jobs share says nothing, so each stands for one job only.
	withStep, taken := map[[3]string]int{}, map[int]bool{}
	for i, f := range base {
		for _, step := range f.JobSteps {
			withStep[[3]string{f.Rule, f.File, step}] = i
		}
	}
	for _, f := range head {
		twin := -1
		for _, step := range f.JobSteps {
			if i, found := withStep[[3]string{f.Rule, f.File, step}]; found && !taken[i] && keepsHalf(base[i].JobSteps, f.JobSteps) {
				twin = i
			}
		}
		if twin < 0 {
			added = append(added, f)
			continue
		}
		pairs, taken[twin] = append(pairs, [2]Finding{base[twin], f}), true
	}
	for i, f := range base {
		if !taken[i] {
			gone = append(gone, f)
		}
	}
	return pairs, gone, added
}

func keepsHalf(before, after []string) bool {
	lost := slices.DeleteFunc(slices.Clone(before), func(step string) bool { return slices.Contains(after, step) })
	return 2*len(lost) <= len(before)
}

// couldJudge reports whether r would have had the other run's finding, had the fault been there.
func (r *Run) couldJudge(other *Run, f Finding) bool {
	if f.Evidence == Proved && f.ContentHash == "" {
		return r.retested(other, f)
	}
	return !slices.ContainsFunc(r.NotRun, func(n NotRun) bool { return n.Rule == f.Rule })
}

// retested reports whether r has an answer to the experiment that proved the
// other run's finding. Lacking the job, or having nothing in it to inject that
// fault into, is an answer, unless r was cut short.
func (r *Run) retested(other *Run, f Finding) bool {
	if r.Kind == KindAudit {
		return false
	}
	proof := Experiment{Agent: f.Agent, Workflow: f.File, Job: f.Job}
	if i := slices.IndexFunc(other.Experiments, func(e Experiment) bool { return e.Finding == f.Fingerprint }); i >= 0 {
		proof = other.Experiments[i]
	}
	if proof.WholePipeline {
		return r.retestedWhole(proof)
	}
	tried, answered := false, false
	for _, e := range r.Experiments {
		if e.key() == proof.key() {
			return e.Verdict != Inconclusive
		}
		// A job that did not get through its control run was tried by no agent.
		coversJob := e.Job == proof.Job || e.Job == ""
		if e.Fault == ControlFault && e.Workflow == proof.Workflow && coversJob {
			return false
		}
		if e.Workflow == proof.Workflow && e.Job == proof.Job && e.Agent == proof.Agent {
			tried, answered = true, answered || e.Verdict != Inconclusive
		}
	}
	// A complete run that tried nothing here found nothing left to attack.
	nothingToTry := !tried && !r.CutShort()
	return answered || nothingToTry
}

// retestedWhole is retested for an experiment on the whole pipeline, which may be listed under any job.
func (r *Run) retestedWhole(proof Experiment) bool {
	if proof.AgainstBase {
		return true
	}
	// Only some parts of a project get a defect, so having no such experiment says nothing.
	answered := !r.CutShort() && proof.Kind != BrokenSource
	for _, e := range r.Experiments {
		if e.Kind == proof.Kind && e.Fault == proof.Fault {
			return e.Verdict != Inconclusive
		}
		answered = answered && (e.Kind != proof.Kind || e.Verdict != Inconclusive)
	}
	return answered
}

func (r *Run) isPartial() bool { return r.Score != nil && r.Score.Partial }

func (e Experiment) key() [4]string { return [4]string{string(e.Agent), e.Workflow, e.Job, e.Fault} }

// sharedExperiments are what both scores rest on: head's experiments, each
// inconclusive if base could not settle it.
func sharedExperiments(base, head *Run) []Experiment {
	var shared []Experiment
	for _, e := range head.Experiments {
		if !base.retested(&Run{Experiments: []Experiment{e}}, Finding{Fingerprint: e.Finding}) {
			e.Verdict = Inconclusive
		}
		shared = append(shared, e)
	}
	return shared
}

// SortFindings orders findings by place, then by rule.
func SortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		switch {
		case a.File != b.File:
			return strings.Compare(a.File, b.File)
		case a.Line != b.Line:
			return a.Line - b.Line
		case a.Column != b.Column:
			return a.Column - b.Column
		default:
			return strings.Compare(a.Rule, b.Rule)
		}
	})
}
