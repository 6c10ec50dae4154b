package llm

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// triesEach is how often one request goes to one model.
	triesEach = 3
	// triesWhenBusy is for a model that is rate-limited or overloaded and does not say for how long. They take half a minute.
	triesWhenBusy    = 7
	statusOverloaded = 529
	// firstRest doubles with each failure in a row, unless the endpoint says how long to wait.
	firstRest = 500 * time.Millisecond
	// longestWait is how long a request waits when every model is resting.
	longestWait = 2 * time.Minute
)

// Chain is a [Model] that asks the first of its models that will answer. One that
// is rate-limited, failing or stalled rests, for as long as its Retry-After asks.
type Chain struct {
	links    []*link
	redactor *record.Redactor
}

type link struct {
	endpoint

	mu       sync.Mutex
	failures int
	restEnds time.Time
	// why is its last failure.
	why string
}

// NewChain returns a chain of models. It hides their keys, the given secrets and
// credentials of well-known shapes from every prompt and every error.
func NewChain(models []config.Model, secrets ...string) (*Chain, error) {
	if len(models) == 0 {
		return nil, fmt.Errorf("%w is set: set PIPEPROOF_MODEL and PIPEPROOF_MODEL_URL, or name a file of models in PIPEPROOF_MODELS", ErrUnavailable)
	}
	chain := &Chain{redactor: record.NewRedactor(slices.Concat(secrets, config.Models{Fix: models}.Secrets())...)}
	for _, model := range models {
		if err := model.Check(); err != nil {
			return nil, err
		}
		chain.links = append(chain.links, &link{endpoint: endpoint{Model: model}})
	}
	return chain, nil
}

// Complete asks each model in turn. When none answers, the error wraps [ErrUnavailable].
func (c *Chain) Complete(ctx context.Context, req Request) (Reply, error) {
	req = c.prepare(req)
	tries, isDone, tooLong := make([]int, len(c.links)), make([]bool, len(c.links)), false
	for {
		var passed []string
		wait := longestWait + 1
		for i, l := range c.links {
			if !isDone[i] && l.rest() <= 0 {
				reply, refused := l.complete(ctx, req)
				if refused == nil {
					l.answered()
					reply.Passed = passed
					return reply, nil
				} else if ctx.Err() != nil {
					return Reply{}, ctx.Err()
				}
				l.failed(refused, c.redactor)
				tries[i]++
				isDone[i], tooLong = tries[i] >= refused.tries(), tooLong || refused.tooLong
			}
			passed = append(passed, l.excuse())
			if !isDone[i] {
				wait = min(wait, l.rest())
			}
		}
		if wait > longestWait && tooLong {
			return Reply{}, fmt.Errorf("%w answered, as %w: %s", ErrUnavailable, ErrTooLong, strings.Join(passed, "; "))
		}
		if wait > longestWait {
			return Reply{}, fmt.Errorf("%w answered: %s", ErrUnavailable, strings.Join(passed, "; "))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}

// tries is how often a request that meets this refusal is sent.
func (r *refusal) tries() int {
	isBusy := r.status == http.StatusTooManyRequests || r.status == statusOverloaded
	switch {
	case !r.passing():
		return 1
	case isBusy && r.retryAfter == 0:
		return triesWhenBusy
	}
	return triesEach
}

// prepare redacts a copy of the request, and fills in the empty messages that endpoints refuse.
func (c *Chain) prepare(req Request) Request {
	req.System, req.Messages = c.redactor.Text(req.System), slices.Clone(req.Messages)
	for i := range req.Messages {
		message := &req.Messages[i]
		message.Text, message.Calls = c.redactor.Text(message.Text), slices.Clone(message.Calls)
		for j := range message.Calls {
			message.Calls[j].Arguments = c.redactor.Text(message.Calls[j].Arguments)
		}
		if strings.TrimSpace(message.Text) == "" && len(message.Calls) == 0 {
			message.Text = "(nothing)"
		}
	}
	return req
}

func (l *link) rest() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.restEnds)
}

func (l *link) answered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = 0
}

func (l *link) failed(refused *refusal, redactor *record.Redactor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.why = fmt.Sprintf("%.300s", redactor.Text(refused.message))
	if !refused.passing() {
		return
	}
	rest := firstRest << min(l.failures, 6)
	if refused.retryAfter > 0 {
		rest = refused.retryAfter
		l.why += fmt.Sprintf(", and asked for a wait of %s", rest.Round(time.Second))
	}
	l.failures++
	if ends := time.Now().Add(rest); ends.After(l.restEnds) {
		l.restEnds = ends
	}
}

func (l *link) excuse() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Name + ": " + l.why
}
