package flow

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

// Agent is a step's use of an AI model.
type Agent struct {
	Name string
	// Prompt is the least trusted text that the model is given, and At is where.
	Prompt Value
	At     pipeline.Pos
	// Tools is set when the model can act, and Shell when it can run any command.
	Tools, Shell bool
	// ChecksActor is set when the action itself refuses anyone without write access.
	ChecksActor bool
}

func (a *Agent) output() Value {
	v := a.Prompt.changed()
	v.Marks, v.oneLine = AgentOutput, false
	v.Trust = max(v.Trust, Opaque)
	return v
}

// agentAction describes an action that asks a model.
type agentAction struct {
	// opens names the input that lets users without write access start it. Without one, anyone can.
	opens string
	// toolless is set when the model only answers, unless one of the inputs in enables is given.
	toolless bool
	enables  []string
	// readsEvent is set when the action puts the issue or pull request in the prompt by itself.
	readsEvent bool
}

var agentActions = map[string]agentAction{
	"anthropics/claude-code-action":             {opens: "allowed_non_write_users", readsEvent: true},
	"anthropics/claude-code-base-action":        {},
	"anthropics/claude-code-action/base-action": {},
	"openai/codex-action":                       {opens: "allow-users"},
	"google-github-actions/run-gemini-cli":      {},
	"google-gemini/gemini-cli-action":           {},
	"qwenlm/qwen-code-action":                   {},
	"actions/ai-inference":                      {toolless: true, enables: []string{"enable-github-mcp"}},
}

// agentPrograms maps each agent's command to the arguments that let it run commands unasked.
var agentPrograms = map[string][]string{
	"claude":       {"--dangerously-skip-permissions", "bypassPermissions"},
	"claude-code":  {"--dangerously-skip-permissions", "bypassPermissions"},
	"codex":        {"--full-auto", "--yolo", "--dangerously-bypass-approvals-and-sandbox", "danger-full-access"},
	"gemini":       {"--yolo", "-y", "yolo"},
	"gemini-cli":   {"--yolo", "-y", "yolo"},
	"qwen":         {"--yolo", "-y"},
	"copilot":      {"--allow-all-tools", "--allow-all", "--yolo"},
	"cursor-agent": {"--force", "-f"},
	"aider":        {"--yes", "--yes-always"},
	"opencode":     {"run"},
	"goose":        {"run"},
	"llm":          nil,
}

func actionAgent(step *Step) *Agent {
	kind, ok := agentActions[step.Uses.Name()]
	if !ok {
		return nil
	}
	agent := &Agent{Name: step.Uses.Name(), At: step.Uses.Node.Pos, Tools: !kind.toolless}
	agent.ChecksActor = kind.opens != "" && !strings.Contains(step.With.Get(kind.opens).Text(), "*")
	var prompt, settings string
	for _, input := range step.With.Pairs() {
		name := strings.ToLower(input.Key.Value)
		enablesTools := slices.Contains(kind.enables, name) && !input.Value.IsFalse()
		agent.Tools = agent.Tools || enablesTools
		if !strings.Contains(name, "prompt") && !strings.Contains(name, "instructions") && name != "input" {
			settings += input.Value.Text() + "\n"
			continue
		}
		prompt += input.Value.Text()
		if v := step.Scope.Value(input.Value); v.Trust > agent.Prompt.Trust {
			agent.Prompt, agent.At = v, placeOf(step.Scope, input.Value, v.Trust)
		}
	}
	// A prompt can tell the model to read a variable, and a prompt kept in a file cannot be seen.
	for _, variable := range step.Env.Pairs() {
		v, _ := step.Scope.Env(variable.Key.Value)
		mayReadVariable := strings.Contains(prompt, variable.Key.Value) || strings.HasPrefix(prompt, "/") || prompt == ""
		if v.Trust > agent.Prompt.Trust && mayReadVariable {
			agent.Prompt, agent.At = v, variable.Value.Pos
		}
	}
	if agent.Prompt.Trust < Outsider && kind.readsEvent && !agent.ChecksActor {
		agent.At = step.With.Get(kind.opens).Pos
		agent.Prompt = step.Scope.available(Value{Trust: Outsider, Origin: "the issue or pull request"})
	}
	agent.Shell = agent.Tools && grantsShell(agent.Name, settings)
	return agent
}

// grantsShell reports whether an agent's settings allow any command, as opposed to a list of them.
func grantsShell(action, settings string) bool {
	words := strings.FieldsFunc(settings, func(r rune) bool { return strings.ContainsRune(" \n\t,\"'[]=:", r) })
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	switch {
	case strings.HasPrefix(action, "anthropics/"):
		allowed, _, _ := strings.Cut(strings.Join(words, " ")+" ", "--disallowed")
		return strings.Contains(" "+allowed, " Bash ") || has("Bash(*)", "--dangerously-skip-permissions", "bypassPermissions")
	case strings.HasPrefix(action, "openai/"):
		return !has("read-only")
	case action == "actions/ai-inference":
		return false
	default:
		return has("run_shell_command") || !has("core", "coreTools")
	}
}

// placeOf finds the first expression in a node that is trusted no more than this.
func placeOf(scope Scope, node *pipeline.Node, trust Trust) pipeline.Pos {
	for _, segment := range node.Segments() {
		if scope.Segment(node, segment).Trust >= trust {
			return node.PosAt(segment.Start)
		}
	}
	return node.Pos
}

func commandAgent(step *Step, c *shell.Command, prompt Value) *Agent {
	unattended, ok := agentPrograms[c.Program]
	if !ok || strings.HasPrefix(c.Path, ".") || c.Has("--version", "--help") {
		return nil
	}
	agent := &Agent{Name: c.Program, Prompt: prompt, At: step.Script.Pos(c.Stmt.Pos()), Tools: unattended != nil}
	allowsShellTool := strings.HasPrefix(c.Program, "claude") && grantsShell("anthropics/", strings.Join(c.Args, " "))
	agent.Shell = c.Has(unattended...) || allowsShellTool
	if step.Agent != nil && step.Agent.Prompt.Trust > prompt.Trust {
		return step.Agent
	}
	return agent
}
