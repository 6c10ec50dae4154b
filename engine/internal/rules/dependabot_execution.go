package rules

import "github.com/pipeproof/pipeproof/engine/record"

var dependabotExecution = Rule{
	ID: "dependabot-execution", Agent: record.SupplyChain,
	Title:   "Dependabot may run a dependency's code",
	Why:     "That code runs beside the credentials for your private registries, before anyone has looked at the update.",
	Advice:  "Remove `insecure-external-code-execution`, or set it to `deny`.",
	Grading: "High when the entry is given registries, else medium.",
	repository: func(p *pass) {
		for _, file := range p.Repo.Dependabot {
			for _, update := range file.Get("updates").Items() {
				if allow := update.Get("insecure-external-code-execution"); allow.Text() == "allow" {
					p.report(hit{
						at: allow.Pos, severity: severityIf(update.Get("registries") != nil, record.High, record.Medium),
						subject: update.Get("package-ecosystem").Text(), message: "`insecure-external-code-execution` is allowed.",
					})
				}
			}
		}
	},
}
