package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/siege"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// ErrNoModel means that work needs a model, and that none is set or none answered.
var ErrNoModel = llm.ErrUnavailable

// models are the operator's chains, made ready for one run.
type models struct {
	settings config.Models
	// advisor may be nil.
	fix, analysis, advisor llm.Model
	// meter is shared by all three, and holds the request's allowance.
	meter *llm.Meter
}

// models opens the chains for a run, whose Usage then follows what they cost. Its
// error wraps [ErrNoModel] when none is set.
func (e *Engine) models(ctx context.Context, req Request, run *record.Run) (*models, error) {
	m := &models{meter: &llm.Meter{Allowance: req.Allowance}}
	if e.options.Models != nil {
		var err error
		if m.settings, err = e.options.Models(ctx); err != nil {
			return nil, err
		}
	}
	m.meter.Observe = func(reply llm.Reply) {
		e.emit(ctx, run, record.Event{
			Time: time.Now().UTC(), Stage: "model", Usage: &reply.Usage,
			Message: fmt.Sprintf("%s answered with %d tokens", reply.Model, reply.Usage.OutputTokens),
		})
	}
	var err error
	if m.fix, err = m.open(m.settings.Fix); err != nil {
		return nil, err
	}
	m.analysis = m.fix
	if len(m.settings.Analysis) > 0 {
		if m.analysis, err = m.open(m.settings.Analysis); err != nil {
			return nil, err
		}
	}
	if run.Kind == record.KindRepair && m.settings.MinTrust > 0 {
		m.fix = e.trustedChain(m)
	}
	if len(m.settings.Advisor) > 0 {
		m.advisor, err = m.open(m.settings.Advisor)
	}
	return m, err
}

// trustedChain returns the fix chain without the models that lack the operator's minimum trust.
// If none is left, the error comes when a model is asked, since many repairs ask none.
func (e *Engine) trustedChain(m *models) llm.Model {
	chain, err := siege.Trusted(m.settings.Fix, m.settings.MinTrust, e.options.Host.DataDir)
	if err != nil {
		return refusingModel{err}
	}
	trusted, err := m.open(chain)
	if err != nil {
		return refusingModel{err}
	}
	return trusted
}

type refusingModel struct{ why error }

func (m refusingModel) Complete(context.Context, llm.Request) (llm.Reply, error) {
	return llm.Reply{}, m.why
}

// open returns a chain that counts against the meter, and hides the keys of every chain.
func (m *models) open(chain []config.Model) (llm.Model, error) {
	opened, err := llm.NewChain(chain, m.settings.Secrets()...)
	if err != nil {
		return nil, err
	}
	return m.meter.Wrap(opened), nil
}

// hideKeys takes the models' keys out of a search's record, in case a file or an endpoint held one.
func hideKeys(result *record.Search, keys []string) error {
	if result == nil {
		return nil
	}
	data, err := json.Marshal(result)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if len(key) >= minKeyLength {
			data = bytes.ReplaceAll(data, []byte(key), []byte("***"))
		}
	}
	return json.Unmarshal(data, result)
}

// minKeyLength leaves alone the words that local servers take in place of a key.
const minKeyLength = 12
