package llm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Health is what one request showed of a model.
type Health struct {
	Model string `json:"model"`
	// Problem is empty when it answered.
	Problem string  `json:"problem,omitempty"`
	Seconds float64 `json:"seconds"`
	// Tools is set when it called the tool that it was asked to call.
	Tools bool `json:"tools"`
}

// Probe asks a model to call a tool, once.
func Probe(ctx context.Context, model config.Model) Health {
	health := Health{Model: model.Name}
	if err := model.Check(); err != nil {
		health.Problem = err.Error()
		return health
	}
	began := time.Now()
	reply, refused := (&endpoint{Model: model}).complete(ctx, Request{
		Messages:  []Message{{Role: User, Text: `Call the tool echo with the word "ready".`}},
		Tools:     []Tool{{Name: "echo", Description: "Repeats a word.", Params: []Param{{Name: "word", Description: "The word."}}}},
		MaxTokens: 512,
	})
	health.Seconds = record.Seconds(time.Since(began))
	if refused != nil {
		health.Problem = explain(model, refused)
	}
	health.Tools = slices.ContainsFunc(reply.Calls, func(call Call) bool { return call.Name == "echo" })
	return health
}

// List returns the names of the models at a model's endpoint.
func List(ctx context.Context, model config.Model) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, stallOf(model))
	defer cancel()
	var e exchange
	names, err := apiOf(model).list(ctx, &e)
	if err != nil {
		return nil, fmt.Errorf("%w listed: %s", ErrUnavailable, explain(model, e.refuse(err)))
	}
	slices.Sort(names)
	return names, nil
}

func explain(model config.Model, refused *refusal) string {
	return fmt.Sprintf("%.300s", record.NewRedactor(model.Key).Text(refused.message))
}
