package rules

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var mismatchedMatrixKey = Rule{
	ID: "mismatched-matrix-key", Agent: record.FalseGreen,
	Title:  "A job reads one matrix key, and its legs set another",
	Why:    "A key that no leg sets is empty, with no error. Legs named after other systems or versions then all do the same work.",
	Advice: "Use one name in the matrix and where it is read.",
	Grading: "Medium in `runs-on`, or where the two names differ by one letter, else low. The matrix must also have a key that nothing reads, " +
		"since a job may read an optional key that no leg needs just now.",
	job: func(p *pass, job *flow.Job) {
		set, isKnown := matrixKeys(job.Strategy.Matrix)
		if !isKnown || len(set) == 0 {
			return
		}
		reads, read := matrixReads(job.Job), map[string]bool{}
		for _, r := range reads {
			read[r.key] = true
		}
		unread := slices.IndexFunc(set, func(key string) bool { return !read[key] })
		if read[""] || read["*"] || unread < 0 {
			return
		}
		choosesRunner := map[*pipeline.Node]bool{}
		job.Node.Get("runs-on").Walk(func(n *pipeline.Node) { choosesRunner[n] = true })
		for _, r := range reads {
			if !slices.Contains(set, r.key) {
				isMisspelled := levenshtein.ComputeDistance(r.key, set[unread]) == 1
				p.report(hit{
					at: r.node.Pos, severity: severityIf(choosesRunner[r.node] || isMisspelled, record.Medium, record.Low), subject: r.key,
					message: "No leg sets " + code("matrix."+r.key) + ", and nothing reads " + code("matrix."+set[unread]) + ".",
				})
			}
		}
	},
}

// matrixKeys lists the keys that any leg has. They are not known where an expression makes the legs.
func matrixKeys(matrix *pipeline.Node) (keys []string, isKnown bool) {
	include := matrix.Get("include")
	for _, legs := range append([]*pipeline.Node{matrix, include}, include.Items()...) {
		if legs.HasExpr() {
			return nil, false
		}
		for _, pair := range legs.Pairs() {
			if key := strings.ToLower(pair.Key.Text()); key != "include" && key != "exclude" && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys, true
}

// A matrixRead has the key "" for the whole matrix, and "*" for a computed one.
type matrixRead struct {
	node *pipeline.Node
	key  string
}

func matrixReads(job *pipeline.Job) (reads []matrixRead) {
	isCondition := map[*pipeline.Node]bool{}
	for _, step := range job.Steps {
		isCondition[step.If] = true
	}
	job.Node.Walk(func(n *pipeline.Node) {
		var names []string
		if isCondition[n] {
			names = flow.NamesIn(flow.Condition(n))
		} else if n.HasExpr() {
			names = flow.Names(n)
		}
		for _, name := range names {
			if context, path, _ := strings.Cut(name, "."); context == "matrix" {
				key, _, _ := strings.Cut(path, ".")
				reads = append(reads, matrixRead{n, key})
			}
		}
	})
	return reads
}
