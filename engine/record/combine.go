package record

import "slices"

// WithProofs joins an audit, which alone has the online rules, with what an attack on the same
// commit proved, and scores the whole. A proved finding replaces the static one for the same fault.
func WithProofs(audit, attack *Run) *Run {
	proofs := slices.DeleteFunc(slices.Clone(attack.Findings), func(f Finding) bool { return f.Evidence != Proved })
	unproved := slices.DeleteFunc(slices.Clone(audit.Findings), func(f Finding) bool {
		return slices.ContainsFunc(proofs, func(proof Finding) bool {
			samePlace := proof.Rule == f.Rule && proof.File == f.File && proof.Line == f.Line
			return samePlace || proof.Fingerprint == f.Fingerprint
		})
	})
	run := *audit
	run.Kind, run.Experiments = KindAttack, attack.Experiments
	run.Findings = slices.Concat(unproved, proofs)
	SortFindings(run.Findings)
	run.Score = ScoreOf(run.Findings, run.Experiments)
	run.Score.Partial = attack.isPartial()
	run.MarkPartial()
	return &run
}

// ForbidReuse keeps an attack that has this run in its history from copying the results
// of the matching jobs. Their experiments still count towards the agents' fitness.
func (r *Run) ForbidReuse(match func(Job) bool) {
	for i, job := range r.Jobs {
		if match(job) {
			r.Jobs[i].Inputs = ""
		}
	}
}
