package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	if openai.NewReasoningValidator().Validate(request) != nil {
		request.MaxTokens, request.MaxCompletionTokens = 0, req.MaxTokens //nolint:staticcheck // other endpoints know only the old field
	}
	if req.System != "" {
		request.Messages = append(request.Messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleSystem, Content: req.System})
	}
	extras := map[string]json.RawMessage{}
	for _, message := range req.Messages {
		sent := openai.ChatCompletionMessage{Role: string(message.Role), Content: message.Text, ToolCallID: message.CallID}
		for _, call := range message.Calls {
			function := openai.FunctionCall{Name: call.Name, Arguments: string(call.object())}
			sent.ToolCalls = append(sent.ToolCalls, openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction, Function: function})
			if call.extra != nil {
				extras[call.ID] = call.extra
			}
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
	if len(extras) > 0 {
		e.amend = func(body []byte) []byte { return withExtras(body, extras) }
	}
	response, err := o.client(e).CreateChatCompletion(ctx, request)
	if err != nil {
		return Reply{}, err
	} else if len(response.Choices) == 0 {
		return Reply{}, errors.New("no choice") // OpenRouter reports a provider's failure with status 200
	}
	return readChoice(response, e.body), nil
}

// beyondOpenAI holds what compatible endpoints add to a reply.
type beyondOpenAI struct {
	Choices []struct {
		Message struct {
			Reasoning string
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
		for i := range min(len(message.ToolCalls), len(reply.Calls)) {
			reply.Calls[i].extra = message.ToolCalls[i].Extra
		}
	}
	if thought, ok := strings.CutPrefix(strings.TrimSpace(reply.Text), "<think>"); ok {
		reply.Reasoning, reply.Text, _ = strings.Cut(thought, "</think>")
	}
	return reply
}

// withExtras gives each earlier call its extra_content back.
func withExtras(body []byte, extras map[string]json.RawMessage) []byte {
	var request map[string]any
	if json.Unmarshal(body, &request) != nil {
		return body
	}
	messages, _ := request["messages"].([]any)
	for _, message := range messages {
		fields, _ := message.(map[string]any)
		calls, _ := fields["tool_calls"].([]any)
		for _, call := range calls {
			fields, _ := call.(map[string]any)
			if id, _ := fields["id"].(string); extras[id] != nil {
				fields["extra_content"] = extras[id]
			}
		}
	}
	amended, err := json.Marshal(request)
	if err != nil {
		return body
	}
	return amended
}
