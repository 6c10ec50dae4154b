package markdown

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// A campaign's experiments and a model's threats are each worth a line.
	maxLongListItems = 60
	// noFault begins the Fault of an experiment that only watched a job run.
	noFault = "none:"
)

// Attack summarises the comparison of two attacks, or one attack.
func Attack(change *record.Run, origin Origin) string {
	var d document
	d.add(score(change), scoreParts(change), Tally(change.Experiments)+".")
	faults, nuisances := change.SplitNuisances()
	d.addFindings(heading(change, "proved findings"), faults, origin)
	d.addFindings("These cost time, and hide nothing", nuisances, origin)
	d.add(fixed(change.Fixed))
	d.addThreats(change.Threats)
	d.add(section("Broke", experiments(change.Experiments, record.Broke)))
	d.add(section("Inconclusive", experiments(change.Experiments, record.Inconclusive)))
	d.add(section("Held", heldByAgent(change.Experiments)))
	return d.String()
}

// Progress shows the newest event of the work on a commit.
func Progress(commit, event string) string {
	return "Running " + Code(Short(commit)) + " in the sandbox.\n\n" + labelled("Latest", Text(event))
}

func scoreParts(run *record.Run) string {
	if run.Score == nil {
		return ""
	}
	points := func(s *record.Score) []float64 {
		return []float64{s.Parts.Survival, s.Parts.Containment, s.Parts.Recovery, s.Parts.Coverage}
	}
	now, before, most := points(run.Score), points(cmp.Or(run.BaseScore, run.Score)), points(record.ScoreOf(nil, nil))
	var lines []string
	for i, name := range []string{"Survival", "Containment", "Recovery", "Coverage"} {
		line := fmt.Sprintf("- %s: %g of %g", name, now[i], most[i])
		if before[i] != now[i] {
			line += fmt.Sprintf(", and %g at the base", before[i])
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func withVerdict(all []record.Experiment, verdict record.Verdict) []record.Experiment {
	return slices.DeleteFunc(slices.Clone(all), func(e record.Experiment) bool { return e.Verdict != verdict })
}

func experiments(all []record.Experiment, verdict record.Verdict) string {
	return listUpTo(maxLongListItems, withVerdict(all, verdict), func(e record.Experiment) string {
		place, reason := "Job "+Code(e.Job), sentence(Clip(e.Reason, 2*maxCodeBytes))
		if e.Job == "" {
			place = "Workflow " + Code(e.Workflow)
		}
		if strings.HasPrefix(e.Fault, noFault) {
			return place + ", with no fault injected: " + reason
		}
		return fmt.Sprintf("%s, %s: %s %s", place, Code(string(e.Agent)), sentence(Clip(e.Fault, maxCodeBytes)), reason)
	})
}

func heldByAgent(all []record.Experiment) string {
	counts := map[record.Agent]int{}
	for _, e := range withVerdict(all, record.Held) {
		counts[e.Agent]++
	}
	return list(slices.Sorted(maps.Keys(counts)), func(agent record.Agent) string {
		return Code(string(agent)) + ": " + Count(counts[agent], "experiment")
	})
}

// Tally counts experiments by verdict, in plain text.
func Tally(all []record.Experiment) string {
	if len(all) == 0 {
		return "No experiment applied"
	}
	if !slices.ContainsFunc(all, func(e record.Experiment) bool {
		return e.Verdict != record.Inconclusive || !strings.HasPrefix(e.Fault, noFault)
	}) {
		return "No fault could be injected"
	}
	var counts []string
	for _, verdict := range []record.Verdict{record.Broke, record.Held, record.Inconclusive} {
		if n := len(withVerdict(all, verdict)); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", verdict))
		}
	}
	return Count(len(all), "experiment") + ": " + strings.Join(counts, ", ")
}

// addThreats folds the untested threats, which are most of a typical model.
func (d *document) addThreats(threats []record.Threat) {
	if len(threats) == 0 {
		return
	}
	by := map[record.ThreatVerdict][]record.Threat{}
	for _, threat := range threats {
		by[threat.Verdict] = append(by[threat.Verdict], threat)
	}
	line := func(t record.Threat) string {
		return fmt.Sprintf("**%s:** %s %s", t.Verdict, sentence(Clip(t.Title, maxCodeBytes)), sentence(Clip(t.Reason, 2*maxCodeBytes)))
	}
	failed, passed, untested := by[record.ThreatFail], by[record.ThreatPass], by[record.ThreatUntested]
	d.add("### Threat model", fmt.Sprintf("%s: %d fail, %d pass, %d untested.", Count(len(threats), "threat"), len(failed), len(passed), len(untested)))
	d.add(listUpTo(maxLongListItems, slices.Concat(failed, passed), line))
	d.add(folded("Untested", listUpTo(maxLongListItems, untested, line)))
}
