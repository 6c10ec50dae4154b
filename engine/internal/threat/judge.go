package threat

import (
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Judge gives a threat its verdict from those of a run's findings and experiments that are about the same fault.
func (t Threat) Judge(run *record.Run) record.Threat {
	judged := t.Threat
	if len(t.topics) == 0 {
		judged.Reason = "Its words name no fault of a CI pipeline that an experiment or a rule covers."
		return judged
	}
	findings := slices.DeleteFunc(slices.Clone(run.Findings), func(f record.Finding) bool { return !slices.Contains(t.Rules, f.Rule) })
	for _, f := range findings {
		judged.Findings = append(judged.Findings, f.Fingerprint)
	}
	experiments := ofKinds(run, t.Kinds)
	for _, e := range experiments {
		judged.Experiments = append(judged.Experiments, e.ID)
	}
	if len(findings) > 0 {
		judged.Verdict, judged.Reason = record.ThreatFail, failure(findings)
		return judged
	}
	for _, topic := range t.topics {
		judged.Reason = topic.doubt(run)
		if judged.Reason != "" {
			return judged
		}
	}
	held := slices.DeleteFunc(slices.Clone(experiments), func(e record.Experiment) bool { return e.Verdict != record.Held })
	judged.Verdict = record.ThreatPass
	judged.Reason = fmt.Sprintf("%d of %d related experiments held, and none broke. In job %s, %s.", len(held), len(experiments), held[0].Job, held[0].Reason)
	return judged
}

func ofKinds(run *record.Run, kinds []string) []record.Experiment {
	return slices.DeleteFunc(slices.Clone(run.Experiments), func(e record.Experiment) bool { return !slices.Contains(kinds, e.Kind) })
}

// failure quotes the strongest finding.
func failure(findings []record.Finding) string {
	weight := func(f record.Finding) int {
		if f.Evidence == record.Proved {
			return 10 + f.Severity.Rank()
		}
		return f.Severity.Rank()
	}
	f := slices.MaxFunc(findings, func(a, b record.Finding) int { return weight(a) - weight(b) })
	return fmt.Sprintf("%s at %s:%d (%s): %s", f.Rule, f.File, f.Line, f.Evidence, f.Message)
}

// doubt says why a run with no finding on a topic has still not shown the pipeline to withstand it, or is empty.
func (t *topic) doubt(run *record.Run) string {
	experiments := ofKinds(run, t.kinds)
	first := func(verdict record.Verdict) int {
		return slices.IndexFunc(experiments, func(e record.Experiment) bool { return e.Verdict == verdict })
	}
	control := slices.IndexFunc(run.Experiments, func(e record.Experiment) bool { return e.ID == "" })
	switch {
	case len(run.Skipped) > 0:
		return fmt.Sprintf("%s could not be read, and may hold the fault.", run.Skipped[0].File)
	case len(run.Files) == 0:
		return "The repository has no pipeline."
	case first(record.Broke) >= 0:
		return fmt.Sprintf("An experiment on %s broke the pipeline, but its finding is ignored, turned off or under another rule.", t.name)
	case slices.ContainsFunc(experiments, func(e record.Experiment) bool { return e.OutOfBudget }):
		return fmt.Sprintf("The budget ran out before all the experiments on %s.", t.name)
	case first(record.Held) >= 0:
		return ""
	case len(experiments) > 0:
		return fmt.Sprintf("The experiment on %s was inconclusive: %s.", t.name, experiments[0].Reason)
	case len(t.kinds) > 0 && control >= 0:
		return fmt.Sprintf("No experiment on %s could be made: %s.", t.name, run.Experiments[control].Reason)
	default:
		return fmt.Sprintf("Nothing was found on %s, but no experiment tested it here.", t.name)
	}
}
