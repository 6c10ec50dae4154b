package gateway

import (
	"context"
	"errors"

	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// maxCalls caps the calls that are taken from one reply.
	maxCalls = 16
	// maxShown caps a result that goes back to the model.
	maxShown = 16 << 10
)

// ErrOutOfTurns means that a conversation used all its turns.
var ErrOutOfTurns = errors.New("it ran out of turns")

// Conversation is a model working with tools.
type Conversation struct {
	Model llm.Model
	Actor string
	// WithoutTools tells a model that has no tool calls how to answer.
	System, WithoutTools, Prompt string
	Tools                        []Tool
	Turns                        int
	// Interpret is given a reply that calls no tool. It returns the calls that the
	// text stands for, or what to say to the model, or neither to end the conversation.
	Interpret func(reply llm.Reply) (calls []llm.Call, answer string)
	// Done is asked after each call whether to stop.
	Done func() bool
}

// Converse runs a conversation to its end. It returns the turns also with an error.
func (g *Gateway) Converse(ctx context.Context, c Conversation) ([]record.Turn, error) {
	req := llm.Request{System: c.System, WithoutTools: c.WithoutTools, Messages: []llm.Message{{Role: llm.User, Text: c.Prompt}}}
	for _, tool := range c.Tools {
		req.Tools = append(req.Tools, tool.Tool)
	}
	turns := []record.Turn{}
	for range c.Turns {
		reply, err := c.Model.Complete(ctx, req)
		if err != nil {
			return turns, err
		}
		turn := reply.Turn()
		turn.Text, turn.Reasoning = Clip(turn.Text, maxRecorded), Clip(turn.Reasoning, maxRecorded)
		reply.Calls = reply.Calls[:min(len(reply.Calls), maxCalls)]
		answers := g.answer(ctx, c, reply, &turn)
		turns = append(turns, turn)
		if len(answers) == 0 {
			return turns, nil
		}
		req.Messages = append(append(req.Messages, reply.Message()), answers...)
	}
	return turns, ErrOutOfTurns
}

// answer carries out a reply's calls. It returns nothing when the conversation is over.
func (g *Gateway) answer(ctx context.Context, c Conversation, reply llm.Reply, turn *record.Turn) (answers []llm.Message) {
	calls, role := reply.Calls, llm.ToolResult
	if len(calls) == 0 && c.Interpret != nil {
		var text string
		calls, text = c.Interpret(reply)
		if len(calls) == 0 && text != "" {
			return []llm.Message{{Role: llm.User, Text: text}}
		}
		role = llm.User
	}
	for _, call := range calls {
		action := g.Call(ctx, c.Actor, c.Tools, call)
		turn.Actions = append(turn.Actions, action.Seq)
		if c.Done != nil && c.Done() {
			return nil
		}
		text := Clip(action.Output, maxShown)
		if last := len(answers) - 1; role == llm.User && last >= 0 {
			answers[last].Text += "\n" + text
		} else {
			answers = append(answers, llm.Message{Role: role, Text: text, CallID: call.ID})
		}
	}
	return answers
}
