package rules

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var undocumentedPermissions = Rule{
	ID: "undocumented-permissions", Agent: record.SupplyChain, Pedantic: true,
	Title:    "A permission has no comment",
	Why:      "Nobody dares remove a permission whose reason is not known.",
	Advice:   "Say in a comment which step needs it.",
	Grading:  "Low. `contents: read` needs no comment.",
	workflow: func(p *pass, w *pipeline.Workflow) { checkDocumented(p, w.Permissions) },
	job:      func(p *pass, job *flow.Job) { checkDocumented(p, job.Permissions) },
}

func checkDocumented(p *pass, permissions *pipeline.Node) {
	for _, scope := range permissions.Pairs() {
		key, grant := scope.Key, scope.Key.Value+": "+scope.Value.Text()
		commented := strings.Contains(key.File.Line(key.Line), "#") || strings.HasPrefix(strings.TrimSpace(key.File.Line(key.Line-1)), "#")
		if !commented && grant != "contents: read" && scope.Value.Text() != "none" {
			p.report(hit{at: key.Pos, severity: record.Low, subject: key.Value, message: "No comment says why " + code(grant) + " is needed."})
		}
	}
}
