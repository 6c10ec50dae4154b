package llm

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	defaultStallSeconds = 180
	defaultMaxTokens    = 4096
	// bytesPerToken guesses low, so that an endpoint that reports no usage still meets its caps.
	bytesPerToken = 3
)

// An api is the wire format of an endpoint.
type api interface {
	complete(ctx context.Context, e *exchange, req Request) (Reply, error)
	list(ctx context.Context, e *exchange) ([]string, error)
}

func apiOf(model config.Model) api {
	if model.API == config.APIAnthropic {
		return messagesAPI{model}
	}
	return openAI{model}
}

func stallOf(model config.Model) time.Duration {
	return time.Duration(cmp.Or(model.StallSeconds, defaultStallSeconds)) * time.Second
}

// An endpoint is one model, and what has been learned of it.
type endpoint struct {
	config.Model
	refusedTools atomic.Bool
	// quirks are those that any request has learnt.
	quirks atomic.Uint32
}

// quirks are what an OpenAI-compatible endpoint has asked for in its refusals.
type quirks uint32

const (
	// noReasoning is for a model that takes tools only with its reasoning off.
	noReasoning quirks = 1 << iota
	// newCapName is for one that wants max_completion_tokens.
	newCapName
)

func (q quirks) has(wanted quirks) bool { return q&wanted == wanted }

// asksFor returns the quirk that a refusal names, or none.
func (r *refusal) asksFor() quirks {
	switch {
	case r.status != http.StatusBadRequest:
		return 0
	case strings.Contains(r.message, "reasoning_effort"):
		return noReasoning
	case strings.Contains(r.message, "max_completion_tokens"):
		return newCapName
	}
	return 0
}

// complete fails with a [*refusal].
func (p *endpoint) complete(ctx context.Context, req Request) (Reply, *refusal) {
	limit := cmp.Or(p.MaxTokens, defaultMaxTokens)
	req.MaxTokens, req.Messages = min(cmp.Or(req.MaxTokens, limit), limit), p.withOwnThoughts(req.Messages)
	lacksTools := p.NoTools || p.refusedTools.Load()
	if len(req.Tools) > 0 && lacksTools {
		req = req.inPlainText()
	}
	reply, refused := p.send(ctx, req)
	if refused != nil && len(req.Tools) > 0 && refused.meansNoTools() {
		p.refusedTools.Store(true)
		req = req.inPlainText()
		reply, refused = p.send(ctx, req)
	}
	if refused != nil {
		return Reply{}, refused
	}
	reply.Model, reply.Text, reply.Reasoning = p.Name, strings.TrimSpace(reply.Text), strings.TrimSpace(reply.Reasoning)
	reply.thought.model, reply.thought.text, reply.thought.calls = p.identity(), reply.Text, slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		if call.ID == "" || slices.ContainsFunc(reply.Calls[:i], func(c Call) bool { return c.ID == call.ID }) {
			reply.Calls[i].ID = "call_" + rand.Text()
		}
	}
	reply.Usage = p.price(req, reply)
	return reply, nil
}

// send tries again while the endpoint asks for something that the last try lacked. Another request may have learnt it meanwhile.
func (p *endpoint) send(ctx context.Context, req Request) (Reply, *refusal) {
	for {
		tried := quirks(p.quirks.Load())
		reply, refused := p.sendOnce(ctx, req, tried)
		if refused == nil || tried.has(refused.asksFor()) {
			return reply, refused
		}
		p.quirks.Or(uint32(refused.asksFor()))
	}
}

func (p *endpoint) sendOnce(ctx context.Context, req Request, known quirks) (Reply, *refusal) {
	ctx, cancel := context.WithTimeout(ctx, stallOf(p.Model))
	defer cancel()
	e := exchange{quirks: known}
	reply, err := apiOf(p.Model).complete(ctx, &e, req)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return Reply{}, &refusal{message: fmt.Sprintf("it did not answer within %s", stallOf(p.Model))}
	default:
		return Reply{}, e.refuse(err)
	}
}

// meansNoTools recognises how OpenAI, Ollama, OpenRouter, llama.cpp and vLLM say that a model has no tool calls.
func (r *refusal) meansNoTools() bool {
	words := strings.ToLower(r.message)
	says := func(word string) bool { return strings.Contains(words, word) }
	isRejection := r.status >= http.StatusBadRequest && r.status != http.StatusTooManyRequests
	saysUnsupported := says("support") || says("requires --")
	rejectsTools := isRejection && says("tool") && saysUnsupported
	return r.toolless || rejectsTools
}

func (p *endpoint) price(req Request, reply Reply) record.Usage {
	usage := record.Usage{Calls: 1, InputTokens: max(0, reply.Usage.InputTokens), OutputTokens: max(0, reply.Usage.OutputTokens)}
	if usage.Tokens() == 0 {
		usage.InputTokens = (len(req.System) + sizeOf(req.Messages...)) / bytesPerToken
		usage.OutputTokens = 1 + (len(reply.Reasoning)+sizeOf(reply.Message()))/bytesPerToken
	}
	listed := (float64(usage.InputTokens)*p.InputPrice + float64(usage.OutputTokens)*p.OutputPrice) / 1e6
	usage.Dollars = cmp.Or(max(0, reply.Usage.Dollars), listed)
	return usage
}

func sizeOf(messages ...Message) (size int) {
	for _, message := range messages {
		size += len(message.Text)
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return size
}

// inPlainText retells the conversation for a model that has no tool calls.
func (req Request) inPlainText() Request {
	plain := Request{System: strings.TrimSpace(req.System + "\n\n" + req.WithoutTools), MaxTokens: req.MaxTokens}
	for _, message := range req.Messages {
		text, role := message.Text, message.Role
		for _, call := range message.Calls {
			text += fmt.Sprintf("\n%s %s", call.Name, call.Arguments)
		}
		if role == ToolResult {
			role = User
		}
		// Chat templates insist that the sides take turns.
		if last := len(plain.Messages) - 1; last >= 0 && plain.Messages[last].Role == role {
			plain.Messages[last].Text += "\n\n" + text
		} else {
			plain.Messages = append(plain.Messages, Message{Role: role, Text: strings.TrimSpace(text)})
		}
	}
	return plain
}
