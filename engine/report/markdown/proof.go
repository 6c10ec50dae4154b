package markdown

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

// maxUntestedShown keeps the untested lines from crowding out what matters more.
const maxUntestedShown = 3

// ProofFindings splits a proof's findings into those about its tests, and the few untested lines that are shown.
func ProofFindings(proof *record.Run) (ofTests, untested []record.Finding) {
	for _, f := range WorstFirst(proof.Findings) {
		if f.Rule != record.UntestedChange {
			ofTests = append(ofTests, f)
		} else if len(untested) < maxUntestedShown {
			untested = append(untested, f)
		}
	}
	return ofTests, untested
}

// Proof summarises what was proved of a change's tests. A clean result is one line.
func Proof(proof *record.Run, origin Origin) string {
	var d document
	d.add(Text(proof.ProofLine()) + ".")
	d.add(unread(proof.Skipped, origin))
	d.add(suppressed(proof.Suppressed, origin))
	ofTests, untested := ProofFindings(proof)
	d.addFindings("Findings", ofTests, origin)
	d.add(section("Lines that no test depends on", list(untested, func(f record.Finding) string { return origin.place(f.File, f.Line) + ": " + Text(f.Message) })))
	d.add(section("Inconclusive", experiments(proof.Experiments, record.Inconclusive)))
	noted := slices.DeleteFunc(slices.Clone(proof.Tests), func(t record.ChangedTest) bool { return t.Note == "" || t.Change == record.TestAdded })
	d.add(folded("For information", list(noted, func(t record.ChangedTest) string {
		return Code(t.Name) + " in " + origin.place(t.File, t.Line) + ": " + Text(t.Note) + "."
	})))
	return d.String()
}
