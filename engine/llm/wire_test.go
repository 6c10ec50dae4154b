package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	openai "github.com/sashabaranov/go-openai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

type sentRequest struct {
	Messages []json.RawMessage
	Tools    []json.RawMessage
	Effort   string `json:"reasoning_effort"`
}

// answering serves one answer to every request. ask returns its reading, and what the endpoint was sent.
func answering(t *testing.T, model config.Model, answer string) (ask func(...Message) (Reply, sentRequest)) {
	t.Helper()
	requests := make(chan sentRequest, triesEach)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sent sentRequest
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&sent))
		requests <- sent
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	model.URL, model.Key = server.URL+"/v1", "a key for the test"
	chain, err := NewChain([]config.Model{model})
	require.NoError(t, err)
	return func(later ...Message) (Reply, sentRequest) {
		reply, err := chain.Complete(t.Context(), Request{
			System: "Be brief.", Tools: []Tool{{Name: "read"}}, Messages: append([]Message{{Role: User, Text: "Go."}}, later...),
		})
		require.NoError(t, err)
		return reply, <-requests
	}
}

var result = Message{Role: ToolResult, CallID: "c1", Text: "a line"}

func TestReasoningGoesBackOnlyToItsModel(t *testing.T) {
	const message = `{"role": "assistant", "content": "Reading.", "reasoning_content": "", "reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}],
		"tool_calls": [{"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}, "extra_content": {"google": {"thought_signature": "s"}}}]}`
	const answer = `{"choices": [{"message": ` + message + `}]}`
	ask := answering(t, config.Model{Name: "first"}, answer)
	reply, _ := ask()
	_, sent := ask(reply.Message(), result)
	assert.JSONEq(t, message, string(sent.Messages[2]))

	_, sent = answering(t, config.Model{Name: "second"}, answer)(reply.Message(), result)
	assert.NotContains(t, string(sent.Messages[2]), "reasoning_")
}

func TestSignedThinkingGoesBackWholeOrNotAtAll(t *testing.T) {
	const content = `[{"type": "thinking", "thinking": "", "signature": "s"}, {"type": "redacted_thinking", "data": "d"},
		{"type": "text", "text": "Reading.\n"}, {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "a"}}]`
	ask := answering(t, config.Model{Name: "first", API: config.APIAnthropic},
		`{"content": `+content+`, "stop_reason": "tool_use", "usage": {"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 3}}`)
	reply, _ := ask()
	assert.Equal(t, record.Usage{Calls: 1, InputTokens: 25, OutputTokens: 3}, reply.Usage)
	_, sent := ask(reply.Message(), result)
	assert.JSONEq(t, `{"role": "assistant", "content": `+content+`}`, string(sent.Messages[1]))

	reply.Text = "[redacted]"
	_, sent = ask(reply.Message(), result)
	assert.JSONEq(t, `{"role": "assistant", "content": [{"type": "text", "text": "[redacted]"},
		{"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "a"}}]}`, string(sent.Messages[1]))
}

func TestModelsThatCannotReasonAndCallToolsStillAnswer(t *testing.T) {
	const answer = `{"choices": [{"message": {"role": "assistant", "content": "Done."}}]}`
	_, sent := answering(t, config.Model{Name: openai.GPT6Sol}, answer)()
	assert.Len(t, sent.Tools, 1)
	assert.Equal(t, "none", sent.Effort)

	_, sent = answering(t, config.Model{Name: openai.GPT6Astra}, answer)()
	assert.Empty(t, sent.Tools)
	assert.Empty(t, sent.Effort)
}
