package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var agentPromptInjection = Rule{
	ID: "agent-prompt-injection", Agent: record.SupplyChain,
	Title: "An outsider can steer an AI agent",
	Why: "A model cannot tell instructions from data. Text in an issue can make it run commands, leak what it can read, " +
		"or write an answer that a later step runs.",
	Advice: "Let only people with write access start the agent. Otherwise give it no shell and a read-only token, " +
		"and let a separate job check and apply what it suggests.",
	Grading: "Critical when anyone can prompt an agent that has a shell and a write token. High with either one, or when the " +
		"answer to an outsider's prompt reaches a shell. Medium when its tools are limited, or a maintainer must start it.",
	anyStep: func(p *pass, step *flow.Step) {
		checkPrompt(p, step)
		checkAgentOutput(p, step)
	},
}

func checkPrompt(p *pass, step *flow.Step) {
	agent := step.Agent
	if agent == nil || !agent.Tools || agent.Prompt.Trust < flow.Outsider {
		return
	}
	event := step.Events.Carrier(agent.Prompt)
	if event.Gate == flow.Closed {
		return
	}
	mayHoldSecrets := event.Privileged() || step.Events.Unknown()
	anyone := event.Gate == flow.Open && !agent.ChecksActor && mayHoldSecrets
	severity, powers := record.Medium, "tools"
	if agent.Shell {
		powers = "a shell"
	}
	switch {
	case !anyone && !agent.Shell:
		severity = record.Low
	case !anyone:
	case agent.Shell && step.Job.WriteToken():
		severity = record.Critical
	case agent.Shell || step.Job.Token == nil || step.Job.Token.Text() == "write-all" || step.Job.Token.Get("contents").Text() == "write":
		severity = record.High
	}
	message := "An outsider's text reaches " + code(agent.Name) + ", which has " + powers + ". "
	if agent.ChecksActor {
		message += "The action runs only for someone with write access, who may not notice instructions in " + code(agent.Prompt.Origin) + "."
	} else {
		message += whoWrites(step, agent.Prompt)
	}
	p.report(hit{at: agent.At, severity: severity, subject: agent.Name, value: agent.Prompt, exposes: true, message: message})
}

func checkAgentOutput(p *pass, step *flow.Step) {
	report := func(at pipeline.Pos, v flow.Value, subject, message string) {
		severity := record.Medium
		if v.Trust == flow.Outsider {
			message += " " + whoWrites(step, v)
			if graded := codeSeverity(step, v); graded.Blocks() {
				severity = graded
			}
		}
		p.report(hit{
			at: at, severity: severity, subject: subject, value: v, exposes: true, message: message,
			advice: "Treat a model's answer as an outsider's text: pass it through `env`, quote it, and never run it.",
		})
	}
	for _, node := range codeNodes(step) {
		for _, segment := range node.Segments() {
			if v := step.Scope.Segment(node, segment); v.Has(flow.AgentOutput) {
				report(node.PosAt(segment.Start), v, segment.Text, "A model's answer, "+code(segment.Text)+", is pasted into a script.")
			}
		}
	}
	for _, eval := range step.Evals {
		if eval.Value.Has(flow.AgentOutput) {
			report(eval.Pos(), eval.Value, eval.Into, code(eval.Into)+" runs a model's answer as code.")
		}
	}
}
