package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
)

const done = `{"choices": [{"message": {"role": "assistant", "content": "Done."}}]}`

var withTools = Request{Tools: []Tool{{Name: "read"}}, Messages: []Message{{Role: User, Text: "Go."}}}

// serving returns a model whose endpoint gives the answers of a function, and counts its requests.
func serving(t *testing.T, model config.Model, answer func(fields map[string]any) (status int, body string)) (config.Model, *atomic.Int32) {
	t.Helper()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		var fields map[string]any
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&fields))
		status, body := answer(fields)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	model.URL, model.Key = server.URL+"/v1", "a key for the test"
	return model, &requests
}

func always(status int, body string) func(map[string]any) (int, string) {
	return func(map[string]any) (int, string) { return status, body }
}

func failure(message string) string { return fmt.Sprintf(`{"error": {"message": %q}}`, message) }

func chainOf(t *testing.T, models ...config.Model) *Chain {
	t.Helper()
	chain, err := NewChain(models)
	require.NoError(t, err)
	return chain
}

// demanding answers as a model that wants the cap's new name, and takes tools only with its reasoning off.
func demanding(fields map[string]any) (int, string) {
	switch {
	case fields["max_tokens"] != nil:
		return http.StatusBadRequest, failure("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
	case fields["tools"] == nil:
		return http.StatusOK, `{"choices": [{"message": {"role": "assistant", "content": "I was given no tools."}}]}`
	case fields["reasoning_effort"] != "none":
		return http.StatusBadRequest, failure("Function tools with reasoning_effort are not supported for this model.")
	}
	return http.StatusOK, done
}

func TestWhatAnEndpointAsksForIsGivenAndRemembered(t *testing.T) {
	t.Parallel()
	model, requests := serving(t, config.Model{Name: "new"}, demanding)
	chain := chainOf(t, model)
	for _, total := range []int{3, 4} {
		reply, err := chain.Complete(t.Context(), withTools)
		require.NoError(t, err)
		assert.Equal(t, "Done.", reply.Text)
		assert.EqualValues(t, total, requests.Load())
	}
}

func TestWorkersThatAreRefusedTogetherAllKeepTheirTools(t *testing.T) {
	t.Parallel()
	const workers = 3
	var arrived atomic.Int32
	together := make(chan struct{})
	model, _ := serving(t, config.Model{Name: "new"}, func(fields map[string]any) (int, string) {
		if arrived.Add(1) == workers {
			close(together)
		}
		<-together
		return demanding(fields)
	})
	chain := chainOf(t, model)
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			reply, err := chain.Complete(t.Context(), withTools)
			assert.NoError(t, err)
			assert.Equal(t, "Done.", reply.Text)
		})
	}
	working.Wait()
}

func TestADemandThatWasMetAlreadyIsARefusal(t *testing.T) {
	t.Parallel()
	model, requests := serving(t, config.Model{Name: "odd"}, always(http.StatusBadRequest, failure("max_completion_tokens is too large")))
	_, err := chainOf(t, model).Complete(t.Context(), withTools)
	require.ErrorIs(t, err, ErrUnavailable)
	assert.EqualValues(t, 2, requests.Load())
}

func TestAModelThatDeclinesOrIsFullIsPassedOverAtOnce(t *testing.T) {
	t.Parallel()
	stopped := func(reason string) string {
		return `{"content": [{"type": "text", "text": "Well"}], "stop_reason": "` + reason + `"}`
	}
	anthropic := config.Model{Name: "first", API: config.APIAnthropic}
	for name, c := range map[string]struct {
		model   config.Model
		status  int
		body    string
		tooLong bool
	}{
		"a refusal":         {anthropic, http.StatusOK, stopped("refusal"), false},
		"a full context":    {anthropic, http.StatusOK, stopped("model_context_window_exceeded"), true},
		"a long prompt":     {anthropic, http.StatusBadRequest, failure("prompt is too long: 250000 tokens > 200000 maximum"), true},
		"a content filter":  {config.Model{Name: "first"}, http.StatusOK, `{"choices": [{"message": {"content": ""}, "finish_reason": "content_filter"}]}`, false},
		"too many messages": {config.Model{Name: "first"}, http.StatusBadRequest, failure("This model's maximum context length is 8192 tokens."), true},
	} {
		first, requests := serving(t, c.model, always(c.status, c.body))
		_, err := chainOf(t, first).Complete(t.Context(), withTools)
		require.ErrorIs(t, err, ErrUnavailable, name)
		if c.tooLong {
			require.ErrorIs(t, err, ErrTooLong, name)
		} else {
			require.NotErrorIs(t, err, ErrTooLong, name)
		}
		assert.EqualValues(t, 1, requests.Load(), name)

		second, _ := serving(t, config.Model{Name: "second"}, always(http.StatusOK, done))
		reply, err := chainOf(t, first, second).Complete(t.Context(), withTools)
		require.NoError(t, err, name)
		assert.Equal(t, "second", reply.Model, name)
	}
}

func TestABusyModelGetsMoreTriesUnlessItNamesItsWait(t *testing.T) {
	t.Parallel()
	for refused, want := range map[refusal]int{
		{status: http.StatusTooManyRequests}:                        triesWhenBusy,
		{status: statusOverloaded}:                                  triesWhenBusy,
		{status: http.StatusTooManyRequests, retryAfter: firstRest}: triesEach,
		{status: http.StatusBadGateway}:                             triesEach,
		{status: http.StatusUnauthorized}:                           1,
	} {
		assert.Equal(t, want, refused.tries(), refused.status)
	}
}

func TestARateLimitOnTokensIsNoFullContext(t *testing.T) {
	t.Parallel()
	limited := exchange{status: http.StatusTooManyRequests, body: []byte(failure("Too many tokens, please wait before trying again."))}
	assert.False(t, limited.refuse(assert.AnError).tooLong)
}
