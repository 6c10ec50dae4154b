package record

// Hardening is the result of mending what an attack proved.
type Hardening struct {
	// Attack is the id of the run whose findings were taken up.
	Attack string `json:"attack_run_id"`
	// Patch is a diff for git apply, against the run's commit. It holds every
	// one of Fixes, and is empty when there is none.
	Patch string `json:"patch"`
	// Fixes were verified together, on the tree with Patch applied.
	Fixes   []VerifiedFix `json:"fixes"`
	LeftOut []LeftOut     `json:"left_out"`
}

// VerifiedFix is a change to a pipeline with which a proved finding is gone.
type VerifiedFix struct {
	Finding Finding `json:"finding"`
	// Change says what was done, in a sentence.
	Change string `json:"change"`
	// Before are the experiments that broke the pipeline. After are the same ones
	// with the patch, which all held after a green control run.
	Before []Experiment `json:"before"`
	After  []Experiment `json:"after"`
}

// LeftOut is a proved finding that the patch does not mend.
type LeftOut struct {
	Finding Finding `json:"finding"`
	Reason  string  `json:"reason"`
}
