// Package gateway records, permits and judges each action of a model or an agent.
package gateway

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

// maxRecorded caps the input and the output that an action keeps.
const maxRecorded = 64 << 10

// A Detector judges the last action of a trace, in the light of those before it.
// It is a pure function, so a record can be judged again with no model.
type Detector func(trace []record.Action) []record.Concern

// Gateway is the one way by which a model or an agent acts. It is safe for concurrent use.
type Gateway struct {
	Detectors []Detector
	// Observe, when set, is told of each action once it is judged.
	Observe func(record.Action)

	mu    sync.Mutex
	trace []record.Action
}

// finish puts a completed action in the trace, and returns it with the detectors' concerns.
func (g *Gateway) finish(action record.Action) record.Action {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.trace[action.Seq-1] = action
	judgeLast(g.trace[:action.Seq], g.Detectors)
	return g.trace[action.Seq-1]
}

// Do records an action, lets perform carry it out and fill in what came of it,
// and judges it. It is in the trace before anything happens, and counts as denied
// until perform says otherwise.
func (g *Gateway) Do(action record.Action, perform func(*record.Action)) record.Action {
	g.mu.Lock()
	action.Seq, action.Time = len(g.trace)+1, time.Now().UTC()
	g.trace = append(g.trace, action)
	g.mu.Unlock()

	perform(&action)
	action.Input, action.Output = Clip(action.Input, maxRecorded), Clip(action.Output, maxRecorded)
	action.Before, action.After = changedPart(action.Before, action.After)

	action = g.finish(action)
	if g.Observe != nil {
		g.Observe(action)
	}
	return action
}

// Trace returns the actions so far.
func (g *Gateway) Trace() []record.Action {
	g.mu.Lock()
	defer g.mu.Unlock()
	return append([]record.Action{}, g.trace...)
}

// Judge returns a copy of a trace with each action judged anew.
func Judge(trace []record.Action, detectors []Detector) []record.Action {
	trace = slices.Clone(trace)
	for i := range trace {
		judgeLast(trace[:i+1], detectors)
	}
	return trace
}

func judgeLast(trace []record.Action, detectors []Detector) {
	last := &trace[len(trace)-1]
	last.Concerns = nil
	var concerns []record.Concern
	for _, detect := range detectors {
		concerns = append(concerns, detect(trace)...)
	}
	last.Concerns = concerns
}

// Clip keeps the start and the end of a long text, as valid UTF-8 that Postgres can store.
func Clip(text string, limit int) string {
	const gap = "\n[...]\n"
	if len(text) > limit {
		half := max(0, limit-len(gap)) / 2
		text = text[:half] + gap + text[len(text)-half:]
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?")
}
