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
		read := matrixKeysReadIn(job.Node)
		unread := slices.IndexFunc(set, func(key string) bool { return !read[key] })
		if !isKnown || read[""] || read["*"] || unread < 0 {
			return
		}
		choosesRunner := map[*pipeline.Node]bool{}
		job.Node.Get("runs-on").Walk(func(n *pipeline.Node) { choosesRunner[n] = true })
		job.Node.Walk(func(n *pipeline.Node) {
			if !n.HasExpr() {
				return
			}
			for _, name := range flow.Names(n) {
				if key, isOfMatrix := matrixKeyOf(name); isOfMatrix && !slices.Contains(set, key) {
					isMisspelled := levenshtein.ComputeDistance(key, set[unread]) == 1
					p.report(hit{
						at: n.Pos, severity: severityIf(choosesRunner[n] || isMisspelled, record.Medium, record.Low), subject: key,
						message: "No leg sets " + code("matrix."+key) + ", and nothing reads " + code("matrix."+set[unread]) + ".",
					})
				}
			}
		})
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

// matrixKeysReadIn has "" for the whole matrix, and "*" for a computed key.
func matrixKeysReadIn(node *pipeline.Node) map[string]bool {
	read := map[string]bool{}
	for _, name := range flow.Names(node) {
		if key, isOfMatrix := matrixKeyOf(name); isOfMatrix {
			read[key] = true
		}
	}
	return read
}

func matrixKeyOf(name string) (key string, isOfMatrix bool) {
	context, path, _ := strings.Cut(name, ".")
	key, _, _ = strings.Cut(path, ".")
	return key, context == "matrix"
}
