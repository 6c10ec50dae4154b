package llm

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

// messagesAPI speaks Anthropic's API.
type messagesAPI struct{ config.Model }

// options are given to single services, since the whole client would read keys from the environment.
func (m messagesAPI) options(e *exchange) []option.RequestOption {
	options := []option.RequestOption{
		option.WithEnvironmentProduction(), option.WithAPIKey(m.Key), option.WithHTTPClient(e),
		option.WithMaxRetries(0), option.WithRequestTimeout(2 * stallOf(m.Model)),
	}
	if m.URL != "" {
		options = append(options, option.WithBaseURL(strings.TrimSuffix(strings.TrimRight(m.URL, "/"), "/v1")))
	}
	return options
}

func (m messagesAPI) list(ctx context.Context, e *exchange) ([]string, error) {
	const largestPage = 1000
	service := anthropic.NewModelService(m.options(e)...)
	page, err := service.List(ctx, anthropic.ModelListParams{Limit: anthropic.Int(largestPage)})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, model := range page.Data {
		names = append(names, model.ID)
	}
	return names, nil
}

func (m messagesAPI) complete(ctx context.Context, e *exchange, req Request) (Reply, error) {
	params := anthropic.MessageNewParams{Model: anthropic.Model(m.Name), MaxTokens: int64(req.MaxTokens), Messages: blocksOf(req.Messages)}
	if req.System != "" {
		params.System = []anthropic.TextBlockParam{{Text: req.System}}
	}
	for _, tool := range req.Tools {
		properties, required := tool.schema()
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: anthropic.ToolInputSchemaParam{Properties: properties, Required: required},
		}})
	}
	service := anthropic.NewMessageService(m.options(e)...)
	message, err := service.New(ctx, params)
	if err != nil {
		return Reply{}, err
	} else if message == nil || !message.JSON.Content.Valid() {
		return Reply{}, errors.New("no content")
	}
	switch message.StopReason {
	case anthropic.StopReasonRefusal:
		return Reply{}, errDeclined
	case "model_context_window_exceeded":
		return Reply{}, errContextFull
	}
	usage := message.Usage
	reply := Reply{Cut: message.StopReason == anthropic.StopReasonMaxTokens, Usage: record.Usage{
		InputTokens:  int(usage.InputTokens + usage.CacheReadInputTokens + usage.CacheCreationInputTokens),
		OutputTokens: int(usage.OutputTokens),
	}}
	var blocks []json.RawMessage
	signed := false
	for _, block := range message.Content {
		blocks = append(blocks, json.RawMessage(block.RawJSON()))
		signed = signed || block.Type == "thinking" || block.Type == "redacted_thinking"
		reply.Text, reply.Reasoning = reply.Text+block.Text, reply.Reasoning+block.Thinking
		if block.Type == "tool_use" {
			reply.Calls = append(reply.Calls, Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	if signed {
		reply.thought.blocks = blocks
	}
	return reply, nil
}

// blocksOf joins neighbours of one side, since the results of a reply's calls must come in one message.
func blocksOf(messages []Message) []anthropic.MessageParam {
	var joined []anthropic.MessageParam
	for _, message := range messages {
		role := anthropic.MessageParamRoleUser
		if message.Role == Assistant {
			role = anthropic.MessageParamRoleAssistant
		}
		if len(joined) == 0 || joined[len(joined)-1].Role != role {
			joined = append(joined, anthropic.MessageParam{Role: role})
		}
		blocks := &joined[len(joined)-1].Content
		if signed := message.signedBlocks(); signed != nil {
			for _, block := range signed {
				*blocks = append(*blocks, param.Override[anthropic.ContentBlockParamUnion](block))
			}
			continue
		}
		if message.Role == ToolResult {
			*blocks = append(*blocks, anthropic.NewToolResultBlock(message.CallID, message.Text, false))
		} else if message.Text != "" {
			*blocks = append(*blocks, anthropic.NewTextBlock(message.Text))
		}
		for _, call := range message.Calls {
			*blocks = append(*blocks, anthropic.NewToolUseBlock(call.ID, call.object(), call.Name))
		}
	}
	return joined
}
