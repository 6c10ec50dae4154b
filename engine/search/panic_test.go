package search_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/search"
	"github.com/pipeproof/pipeproof/engine/verify"
)

func TestAPanicInAWorkerEndsTheSearch(t *testing.T) {
	model, _ := chainOf(t, llmtest.Say(block(42)))
	task := answerTask(func(answer int, final bool) verify.Verdict {
		if answer == 42 {
			panic("boom")
		}
		return is42(answer, final)
	})
	_, err := search.Run(t.Context(), task, search.Options{Model: model, Workers: 3})
	assert.ErrorContains(t, err, "a bug in Pipeproof stopped the work: boom")
}
