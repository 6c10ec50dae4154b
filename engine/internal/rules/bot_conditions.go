package rules

import (
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var botConditions = Rule{
	ID: "bot-conditions", Agent: record.SupplyChain,
	Title: "A bot is recognised by who acted last",
	Why: "`github.actor` is whoever touched the pull request last. An outsider can get a bot to update their own pull request, " +
		"which then passes as the bot's.",
	Advice: "Test `github.event.pull_request.user.login`, which is the author.",
	Grading: "High when the test alone guards a job with secrets or a write token on `pull_request_target` or `workflow_run`. " +
		"Low on other events. Tests that only keep a bot out are let pass.",
	job:  func(p *pass, job *flow.Job) { checkBotCondition(p, job.If, job.Events) },
	step: func(p *pass, step *flow.Step) { checkBotCondition(p, step.If, step.Events) },
}

func checkBotCondition(p *pass, node *pipeline.Node, events flow.Events) {
	if !containsAny(node.Text(), "[bot]", dependabotID) {
		return
	}
	condition := flow.Condition(node)
	names := flow.NamesIn(condition)
	if slices.ContainsFunc(names, func(name string) bool {
		return containsAny(name, "pull_request.user.", "head.repo.", "head_repository.")
	}) {
		return
	}
	privileged := events.Has("pull_request_target") || events.Has("workflow_run")
	if !privileged && !events.Has("pull_request") && !events.Unknown() {
		return
	}
	for _, actor := range trustedActors(condition) {
		offset := max(0, strings.Index(strings.ToLower(node.Value), actor))
		h := hit{
			at: node.PosAt(offset), subject: actor, exposes: privileged, severity: record.Low,
			message: code(actor) + " is trusted to be a bot, but it names whoever acted last, not the author.",
		}
		if privileged {
			h.severity = severityIf(holdsPower(p.job), record.High, record.Medium)
		}
		onlyPulls := !slices.ContainsFunc(events, func(e flow.Event) bool { return !strings.HasPrefix(e.Name, "pull_request") })
		if onlyPulls && actor == "github.actor" && !strings.Contains(node.Value, "actor_id") && strings.Count(node.Value, actor) == 1 {
			h.fix = edit.Fix(edit.ReplaceText(h.at, actor, "github.event.pull_request.user.login"))
		}
		p.report(h)
	}
}

const dependabotID = "49699333"

// trustedActors returns the fields that let a condition through by being equal to a bot.
func trustedActors(expr pipeline.Expr) []string {
	switch e := expr.(type) {
	case *actionlint.LogicalOpNode:
		return append(trustedActors(e.Left), trustedActors(e.Right)...)
	case *actionlint.CompareOpNode:
		for _, sides := range [][2]pipeline.Expr{{e.Left, e.Right}, {e.Right, e.Left}} {
			name, other := flow.Name(sides[0]), sides[1].Token().Value
			spoofable := oneOf(name, "github.actor", "github.actor_id", "github.triggering_actor", "github.event.sender.login", "github.event.sender.id")
			if e.Kind == actionlint.CompareOpNodeKindEq && spoofable && containsAny(other, "[bot]", dependabotID) {
				return []string{name}
			}
		}
	}
	return nil
}
