package policy

import (
	"context"
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// NeedsAttack reports whether the change could alter what an attack finds. last is the
// newest attack on the default branch, which knows what the jobs read. It may be nil.
func (c *Change) NeedsAttack(ctx context.Context, last *record.Run) (bool, error) {
	if c.Base == "" {
		return true, nil
	}
	affectsJobs, err := engine.AffectsSeenJobs(ctx, c.Mirror.Dir, c.Base, c.Task.Commit, last)
	if affectsJobs || err != nil {
		return affectsJobs, err
	}
	if c.Settings.ThreatModel == "" {
		return false, nil
	}
	return c.touchesAny(ctx, []string{path.Clean(c.Settings.ThreatModel)})
}

// BaseAttack asks for the attack on the change's base. The base gets the same event as the head,
// or jobs that only one side runs would look new. It uses the base branch's caches, and so is
// given nothing that the head's code or author chose, not even the branch's name.
func (c *Change) BaseAttack() engine.Request {
	request := c.Request(record.KindAttack)
	request.Source.Commit = c.Base
	if branch := c.Task.BaseBranch; branch != "" {
		request.Trigger.Branch = branch
		request.CacheScope = CacheScope(c.Task.Repo, task.BranchLane(branch))
	}
	return request
}

// SettledNothing reports whether an attack had experiments and all were
// inconclusive, as when its jobs are red. There is then nothing to compare.
func SettledNothing(attack *record.Run) bool {
	return len(attack.Experiments) > 0 && !hasVerdict(attack)
}

func hasVerdict(attack *record.Run) bool {
	return slices.ContainsFunc(attack.Experiments, func(e record.Experiment) bool { return e.Verdict != record.Inconclusive })
}

// ThreatVerdicts are what came of the threat model that the settings name.
type ThreatVerdicts struct {
	Threats []record.Threat
	// Problem says why there are none.
	Problem string
}

// AttackResult is the attack check's result. It counts only proved findings, since the audit's check has the static ones.
func (c *Change) AttackResult(compared *record.Run, threats ThreatVerdicts, origin markdown.Origin) task.Result {
	shown := *compared
	shown.Findings, shown.Fixed = proved(compared.Findings), proved(compared.Fixed)
	shown.Threats = threats.Threats
	result := task.Result{
		Title:       markdown.Tally(shown.Experiments),
		Summary:     markdown.WithNotes(markdown.Attack(&shown, origin), threats.Problem),
		Annotations: annotations(shown.Findings, nil),
	}
	if len(shown.Findings) > 0 && c.Task.Event != task.MergeGroup {
		result.Button = task.HardenButton
	}
	switch passed, reason := shown.Gate(c.Settings.FailBelow); {
	case !hasVerdict(&shown):
		result.Conclusion = task.Neutral
	case passed:
		result.Conclusion = task.Success
	default:
		result.Conclusion, result.Title = c.Task.Soften(task.Failure), capitalised(reason)
	}
	return result
}

func proved(findings []record.Finding) []record.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f record.Finding) bool { return f.Evidence != record.Proved })
}
