package llm

import (
	"encoding/json"
	"slices"
)

// A thought is a reply's reasoning in its endpoint's own form. Anthropic, DeepSeek and
// OpenRouter want it back in a tool loop, and may refuse a conversation that lacks it.
type thought struct {
	// model wrote it. Any other may refuse a field that it does not know.
	model string
	// fields go beside a message's content in the chat completions API.
	fields map[string]json.RawMessage
	// blocks are the whole of a reply with signed thinking in Anthropic's API, which held this text and these calls.
	blocks []json.RawMessage
	text   string
	calls  []Call
}

func (p *endpoint) identity() string { return p.URL + " " + p.Name }

// withOwnThoughts returns a copy of the messages without what other models thought.
func (p *endpoint) withOwnThoughts(messages []Message) []Message {
	messages = slices.Clone(messages)
	for i := range messages {
		if messages[i].thought.model != p.identity() {
			messages[i].thought = thought{}
		}
	}
	return messages
}

// signedBlocks returns nil for a message that has been changed, as by redaction, since the blocks would undo that.
func (m Message) signedBlocks() []json.RawMessage {
	same := func(a, b Call) bool { return a.ID == b.ID && a.Name == b.Name && a.Arguments == b.Arguments }
	if m.Text != m.thought.text || !slices.EqualFunc(m.Calls, m.thought.calls, same) {
		return nil
	}
	return m.thought.blocks
}
