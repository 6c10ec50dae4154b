package engine

import "github.com/pipeproof/pipeproof/engine/record"

// Compare returns what head made better or worse than base. The two are audits
// or attacks of the same repository. See [record.Compare].
func Compare(base, head *record.Run) *record.Run { return record.Compare(base, head) }
