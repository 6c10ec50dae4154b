package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

// openAI speaks the chat completions API.
type openAI struct{ config.Model }

func (o openAI) client(e *exchange) *openai.Client {
	settings := openai.DefaultConfig(o.Key)
	settings.BaseURL, settings.HTTPClient = strings.TrimRight(o.URL, "/"), e
	return openai.NewClientWithConfig(settings)
}

func (o openAI) list(ctx context.Context, e *exchange) ([]string, error) {
	listed, err := o.client(e).ListModels(ctx)
	var names []string
	for _, model := range listed.Models {
		names = append(names, model.ID)
	}
	return names, err
}

func (o openAI) complete(ctx context.Context, e *exchange, req Request) (Reply, error) {
	request := openai.ChatCompletionRequest{Model: o.Name, MaxTokens: req.MaxTokens}
	// Reasoning models refuse the old name for the cap, which is the only one that many servers know.
	if e.quirks.has(newCapName) || openai.NewReasoningValidator().Validate(request) != nil {
		request.MaxTokens, request.MaxCompletionTokens = 0, req.MaxTokens //nolint:staticcheck // other endpoints know only the old field
	}
	if req.System != "" {
		request.Messages = append(request.Messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleSystem, Content: req.System})
	}
	for _, message := range req.Messages {
		sent := openai.ChatCompletionMessage{Role: string(message.Role), Content: message.Text, ToolCallID: message.CallID}
		for _, call := range message.Calls {
			function := openai.FunctionCall{Name: call.Name, Arguments: string(call.object())}
			sent.ToolCalls = append(sent.ToolCalls, openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction, Function: function})
		}
		request.Messages = append(request.Messages, sent)
	}
	for _, tool := range req.Tools {
		properties, required := tool.schema()
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: tool.Name, Description: tool.Description,
			Parameters: map[string]any{"type": "object", "properties": properties, "required": required},
		}})
	}
	// Some models take tools in this API only with their reasoning off.
	if validator := openai.NewReasoningValidator(); errors.Is(validator.Validate(request), openai.ErrReasoningToolsRequireResponses) {
		direct := request
		direct.ReasoningEffort = openai.ReasoningEffortNone
		if validator.Validate(direct) == nil {
			request = direct
		}
	}
	if e.quirks.has(noReasoning) && len(req.Tools) > 0 {
		request.ReasoningEffort = openai.ReasoningEffortNone
	}
	if slices.ContainsFunc(req.Messages, Message.hasExtras) {
		e.amend = func(body []byte) []byte { return withExtras(body, req.Messages) }
	}
	response, err := o.client(e).CreateChatCompletion(ctx, request)
	switch {
	case err != nil:
		return Reply{}, err
	case len(response.Choices) == 0:
		return Reply{}, errors.New("no choice") // OpenRouter reports a provider's failure with status 200
	case response.Choices[0].FinishReason == openai.FinishReasonContentFilter:
		return Reply{}, errDeclined
	}
	return readChoice(response, e.body), nil
}

// beyondOpenAI holds what compatible endpoints add to a reply.
type beyondOpenAI struct {
	Choices []struct {
		Message struct {
			Reasoning string
			Content   json.RawMessage `json:"reasoning_content"`
			Details   json.RawMessage `json:"reasoning_details"`
			ToolCalls []struct {
				Extra json.RawMessage `json:"extra_content"`
			} `json:"tool_calls"`
		}
	}
	Usage struct{ Cost float64 }
}

func readChoice(response openai.ChatCompletionResponse, body []byte) Reply {
	choice := response.Choices[0]
	reply := Reply{
		Text: cmp.Or(choice.Message.Content, choice.Message.Refusal), Reasoning: choice.Message.ReasoningContent,
		Cut:   choice.FinishReason == openai.FinishReasonLength,
		Usage: record.Usage{InputTokens: response.Usage.PromptTokens, OutputTokens: response.Usage.CompletionTokens},
	}
	for _, part := range choice.Message.MultiContent {
		reply.Text += part.Text
	}
	for _, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	var more beyondOpenAI
	if json.Unmarshal(body, &more) == nil && len(more.Choices) > 0 {
		message := more.Choices[0].Message
		reply.Reasoning, reply.Usage.Dollars = cmp.Or(reply.Reasoning, message.Reasoning), more.Usage.Cost
		reply.thought.fields = map[string]json.RawMessage{"reasoning_content": message.Content, "reasoning_details": message.Details}
		maps.DeleteFunc(reply.thought.fields, func(_ string, value json.RawMessage) bool { return value == nil || string(value) == "null" })
		for i := range min(len(message.ToolCalls), len(reply.Calls)) {
			reply.Calls[i].extra = message.ToolCalls[i].Extra
		}
	}
	if rest, ok := strings.CutPrefix(strings.TrimSpace(reply.Text), "<think>"); ok {
		reply.Reasoning, reply.Text, _ = strings.Cut(rest, "</think>")
	}
	return reply
}

func (m Message) hasExtras() bool {
	return len(m.thought.fields) > 0 || slices.ContainsFunc(m.Calls, func(call Call) bool { return call.extra != nil })
}

// withExtras gives each earlier reply its reasoning back, and each call its extra_content.
func withExtras(body []byte, messages []Message) []byte {
	var request map[string]any
	if json.Unmarshal(body, &request) != nil {
		return body
	}
	sent, _ := request["messages"].([]any)
	// The system prompt may stand before them.
	for i, each := range sent[max(0, len(sent)-len(messages)):] {
		fields, _ := each.(map[string]any)
		for name, value := range messages[i].thought.fields {
			fields[name] = value
		}
		calls, _ := fields["tool_calls"].([]any)
		for j, call := range calls {
			if fields, ok := call.(map[string]any); ok && messages[i].Calls[j].extra != nil {
				fields["extra_content"] = messages[i].Calls[j].extra
			}
		}
	}
	amended, err := json.Marshal(request)
	if err != nil {
		return body
	}
	return amended
}
