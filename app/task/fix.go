package task

// FixBranchPrefix begins the name of every branch that Pipeproof makes.
const FixBranchPrefix = "pipeproof/fix-"

// FixState says what has become of a verified patch.
type FixState string

// The states of a fix.
const (
	FixReady    FixState = "ready"   // to be pushed
	FixWaiting  FixState = "waiting" // for a maintainer's approval
	FixOffered  FixState = "offered" // as a patch, since its code may not be pushed
	FixOpened   FixState = "opened"
	FixRefused  FixState = "refused" // by GitHub, or by a rule
	FixMerged   FixState = "merged"
	FixClosed   FixState = "closed"   // by a person, or as no longer needed
	FixRejected FixState = "rejected" // by a maintainer, before it was pushed
)

// Fix is a task's verified patch.
type Fix struct {
	State FixState
	Patch []byte
	// Run is the ID of the record that verified it.
	Run                    string
	ApprovedBy, RejectedBy string
	// Pull is its pull request, and Head the commit that the App pushed.
	Pull int
	Head string
	// Note tells readers of the check what became of the patch.
	Note string
}

// IsLive reports whether the fix is an open pull request, or waits for approval.
func (f *Fix) IsLive() bool { return f.State == FixOpened || f.State == FixWaiting }

// AwaitsDecision holds for a fix that waits, and for an approved one that GitHub then refused, which may be tried again.
func AwaitsDecision(state FixState, approvedBy string) bool {
	return state == FixWaiting || state == FixRefused && approvedBy != ""
}
