package rules

import (
	"strconv"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/record"
)

const cooldownDays = 7

var dependabotCooldown = Rule{
	ID: "dependabot-cooldown", Agent: record.SupplyChain,
	Title:   "Dependabot takes up releases too soon",
	Why:     "A compromised release is usually found and withdrawn within days. Waiting a week avoids most of them.",
	Advice:  "Set `cooldown.default-days` to 7 or more. Security updates are not delayed by it.",
	Grading: "Low. An entry that makes no version updates is let pass.",
	repository: func(p *pass) {
		for _, file := range p.Repo.Dependabot {
			for _, update := range file.Get("updates").Items() {
				checkCooldown(p, update)
			}
		}
	},
}

func checkCooldown(p *pass, update *pipeline.Node) {
	ecosystem, days := update.Entry("package-ecosystem"), update.Get("cooldown", "default-days")
	if ecosystem.Key == nil || update.Get("open-pull-requests-limit").Text() == "0" {
		return
	}
	wanted := strconv.Itoa(cooldownDays)
	h := hit{severity: record.Low, subject: ecosystem.Value.Text() + " " + update.Get("directory").Text()}
	switch number, _ := strconv.Atoi(days.Text()); {
	case days == nil:
		h.at, h.message = ecosystem.Key.Pos, "Updates of "+code(ecosystem.Value.Text())+" have no `cooldown.default-days`."
		h.fix = edit.Fix(edit.AddInto(update, "cooldown", "package-ecosystem", "default-days: "+wanted))
	case number < cooldownDays:
		// The team chose this number, so changing it is not a fix to make unasked.
		h.at, h.message = days.Pos, "Updates of "+code(ecosystem.Value.Text())+" wait less than "+wanted+" days."
	default:
		return
	}
	p.report(h)
}
