package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strconv"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// These find the counts in any of the three APIs, whether the answer is one object or a stream of events.
var (
	inputTokens  = lazy.Regexp(`"(?:prompt|input)_tokens": ?(\d+)`)
	outputTokens = lazy.Regexp(`"(?:completion|output)_tokens": ?(\d+)`)
)

// bytesPerToken estimates what an answer does not count.
const bytesPerToken = 4

// RelayMetered is [Relay] within a run's allowance.
func RelayMetered(ctx context.Context, model *config.Model, meter *llm.Meter, a *record.Action, r *http.Request, body []byte) (answer Response, err error) {
	if model == nil {
		return Relay(ctx, model, a, r, body)
	}
	_, spent := meter.Wrap(relayed(func() (llm.Reply, error) {
		if answer, err = Relay(ctx, model, a, r, body); answer.Status != http.StatusOK {
			return llm.Reply{}, errors.New("not an answer to count")
		}
		usage := record.Usage{
			Calls:        1,
			InputTokens:  cmp.Or(largest(inputTokens(), answer.Body), len(body)/bytesPerToken),
			OutputTokens: cmp.Or(largest(outputTokens(), answer.Body), len(answer.Body)/bytesPerToken),
		}
		usage.Dollars = (float64(usage.InputTokens)*model.InputPrice + float64(usage.OutputTokens)*model.OutputPrice) / 1e6
		return llm.Reply{Model: model.Name, Usage: usage}, nil
	})).Complete(ctx, llm.Request{})
	if errors.Is(spent, llm.ErrTokensSpent) || errors.Is(spent, llm.ErrMoneySpent) {
		return Refuse(a, spent.Error()), spent
	}
	return answer, err
}

// relayed lets a meter count a request that is already written.
type relayed func() (llm.Reply, error)

func (send relayed) Complete(context.Context, llm.Request) (llm.Reply, error) { return send() }

func largest(count *regexp.Regexp, answer []byte) (most int) {
	for _, match := range count.FindAllSubmatch(answer, -1) {
		number, _ := strconv.Atoi(string(match[1])) // one that is too large counts as none
		most = max(most, number)
	}
	return most
}
