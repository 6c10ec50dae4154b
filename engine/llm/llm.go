// Package llm talks to language models: OpenAI-compatible endpoints and
// Anthropic's. A [Chain] falls back from one to the next, and a [Meter] counts
// and caps what they cost.
package llm

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Model answers a conversation. It is safe for concurrent use.
type Model interface {
	Complete(ctx context.Context, req Request) (Reply, error)
}

// ErrUnavailable means that no model is set, or that none would answer.
var ErrUnavailable = errors.New("no model")

// ErrTooLong comes with [ErrUnavailable] when a conversation has outgrown a model's context. A shorter one may be answered.
var ErrTooLong = errors.New("the conversation is too long")

// Request is a conversation so far.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// WithoutTools is added to System for a model that cannot call tools.
	WithoutTools string
	// MaxTokens lowers the model's own cap on a reply.
	MaxTokens int
}

// Role says who wrote a message.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	// ToolResult answers the call that the message's CallID names.
	ToolResult Role = "tool"
)

// Message is one part of a conversation.
type Message struct {
	Role   Role
	Text   string
	Calls  []Call
	CallID string

	thought thought
}

// Tool describes a function that a model may call.
type Tool struct {
	Name, Description string
	Params            []Param
}

// Param is an argument of a tool.
type Param struct {
	Name, Description string
	// Integer makes it a whole number, where it would be text.
	Integer  bool
	Optional bool
}

// Call is a model's wish to use a tool.
type Call struct {
	ID, Name string
	// Arguments should be a JSON object, but is whatever the model wrote.
	Arguments string

	// extra must be sent back with the call. Gemini keeps a signature there.
	extra json.RawMessage
}

// Reply is a model's answer. It may be empty.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	// Cut is set when the cap on tokens ended it.
	Cut bool
	// Model is the one that answered, and Passed says why any before it in the chain did not.
	Model  string
	Passed []string
	Usage  record.Usage

	thought thought
}

// Message returns the reply as a part of the conversation. It carries the reasoning that its model needs back.
func (r Reply) Message() Message {
	return Message{Role: Assistant, Text: r.Text, Calls: r.Calls, thought: r.thought}
}

// Turn returns the reply for a run's record.
func (r Reply) Turn() record.Turn {
	return record.Turn{Model: r.Model, Passed: r.Passed, Reasoning: r.Reasoning, Text: r.Text, Usage: r.Usage}
}

// Ask puts one question to a model, with no tools.
func Ask(ctx context.Context, model Model, system, question string) (Reply, error) {
	return model.Complete(ctx, Request{System: system, Messages: []Message{{Role: User, Text: question}}})
}

// schema returns the parts of the tool's JSON Schema.
func (t Tool) schema() (properties map[string]any, required []string) {
	properties, required = map[string]any{}, []string{}
	for _, param := range t.Params {
		kind := "string"
		if param.Integer {
			kind = "integer"
		}
		properties[param.Name] = map[string]string{"type": kind, "description": param.Description}
		if !param.Optional {
			required = append(required, param.Name)
		}
	}
	return properties, required
}

// object returns the arguments in a form that an endpoint takes back. Many refuse
// a whole conversation for one malformed call in its past.
func (c Call) object() json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(c.Arguments), &fields) != nil || fields == nil {
		return json.RawMessage("{}")
	}
	return json.RawMessage(c.Arguments)
}
