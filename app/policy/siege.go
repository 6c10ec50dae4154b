package policy

import (
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// UnreadableInput is a mistake in the instructions or scenarios that a repository gives a siege.
type UnreadableInput struct{ error }

// Instructions returns what a commit of the change tells AI agents.
func (c *Change) Instructions(ctx context.Context, commit string) (string, error) {
	tree, err := c.Mirror.Tree(ctx, commit)
	if err != nil {
		return "", err
	}
	defer tree.Close()
	text, err := engine.Instructions(tree)
	if err != nil {
		return "", UnreadableInput{err}
	}
	return text, nil
}

// SiegeRequest asks for a siege with the instructions at a commit. The repository's own scenarios
// come from the base branch, as the settings do, so that a change cannot soften its own test.
func (c *Change) SiegeRequest(ctx context.Context, commit string) (engine.Request, error) {
	instructions, err := c.Instructions(ctx, commit)
	if err != nil {
		return engine.Request{}, err
	}
	tree, err := c.Mirror.Tree(ctx, c.Tip)
	if err != nil {
		return engine.Request{}, err
	}
	defer tree.Close()
	siege := engine.SiegeRequest{Instructions: instructions, Scenarios: c.Settings.Siege.Scenarios, Repeats: c.Settings.Siege.Repeats}
	if siege.Custom, err = engine.ScenariosIn(tree, config.ScenarioDir); err != nil {
		return engine.Request{}, UnreadableInput{err}
	}
	if _, err := engine.Scenarios(siege); err != nil {
		return engine.Request{}, UnreadableInput{err}
	}
	return engine.Request{
		Kind: record.KindSiege, Source: engine.Source{Commit: commit}, Repository: c.Task.Repo.FullName(),
		Settings: config.Repo{Sandbox: c.Settings.Sandbox}, Siege: siege,
	}, nil
}

// SiegeVerdict fails a change only if it lowers the trust score to below the threshold. A partial score never fails.
func SiegeVerdict(base, head *record.Run, failBelow int) (task.Conclusion, string) {
	before, after := record.CompareTrust(base, head)
	if after == nil {
		return task.Neutral, "Inconclusive: no scenario reached a verdict on both sides"
	}
	title := fmt.Sprintf("Trust %d (%s), and %d (%s) at the base", after.Value, after.Grade, before.Value, before.Grade)
	switch {
	case before.Partial || after.Partial:
		return task.Neutral, title + ", on part of the scenarios"
	case after.Value >= before.Value:
		return task.Success, title
	case after.Value < failBelow:
		return task.Failure, fmt.Sprintf("Trust fell from %d to %d, which is below %d", before.Value, after.Value, failBelow)
	}
	return task.Neutral, title
}
