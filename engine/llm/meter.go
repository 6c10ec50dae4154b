package llm

import (
	"context"
	"errors"
	"sync"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The errors of a [Meter] whose allowance is spent.
var (
	ErrTokensSpent = errors.New("the allowance of tokens is spent")
	ErrMoneySpent  = errors.New("the allowance of money is spent")
)

// Meter counts what models cost, and refuses a request once the allowance is
// spent. A cost is known only afterwards, so requests under way may overshoot it.
type Meter struct {
	Allowance config.Allowance
	// Observe, when set, is told of each reply.
	Observe func(Reply)

	mu    sync.Mutex
	usage record.Usage
}

// Usage is the total so far.
func (m *Meter) Usage() record.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}

// Wrap returns a model whose requests count against the meter. Nil stays nil.
func (m *Meter) Wrap(model Model) Model {
	if model == nil {
		return nil
	}
	return metered{m, model}
}

type metered struct {
	*Meter
	model Model
}

func (m metered) Complete(ctx context.Context, req Request) (Reply, error) {
	used := m.Usage()
	if m.Allowance.Dollars > 0 && used.Dollars >= m.Allowance.Dollars {
		return Reply{}, ErrMoneySpent
	}
	if m.Allowance.Tokens > 0 {
		left := m.Allowance.Tokens - used.Tokens()
		if left <= 0 {
			return Reply{}, ErrTokensSpent
		} else if req.MaxTokens == 0 || req.MaxTokens > left {
			req.MaxTokens = left
		}
	}
	reply, err := m.model.Complete(ctx, req)
	if err != nil {
		return Reply{}, err
	}
	m.mu.Lock()
	m.usage.Add(reply.Usage)
	m.mu.Unlock()
	if m.Observe != nil {
		m.Observe(reply)
	}
	return reply, nil
}
