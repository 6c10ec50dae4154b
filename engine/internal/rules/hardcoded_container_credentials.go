package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var hardcodedContainerCredentials = Rule{
	ID: "hardcoded-container-credentials", Agent: record.SupplyChain,
	Title:   "A registry's password is in the workflow",
	Why:     "Everyone who can read the repository, or its history, can sign in to the registry.",
	Advice:  "Change the password, and keep the new one in a secret.",
	Grading: "High. The finding does not quote the line.",
	job: func(p *pass, job *flow.Job) {
		for _, container := range containersOf(job.Job) {
			if password := container.Credentials.Get("password"); password.Text() != "" && !password.HasExpr() {
				p.report(hit{
					at: password.Pos, severity: record.High, subject: "password " + container.Name, secret: true,
					message: "The password for " + code(container.Image.Text()) + " is written out.",
				})
			}
		}
	},
}

func containersOf(job *pipeline.Job) []*pipeline.Container {
	if job.Container == nil {
		return job.Services
	}
	return append([]*pipeline.Container{job.Container}, job.Services...)
}
