// Package executor moves sandbox work to a machine that has no App key and no database.
// One HTTP request carries the work, and its response streams events and then the result.
//
// It is the binary's own and promises no stable API.
package executor

import (
	"context"
	"errors"
	"time"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	route = "/v1/execute"
	// An order holds a log of up to 16 MiB and the history of a lane, and a result every step's log.
	maxOrderBytes    = 64 << 20
	maxResponseBytes = 256 << 20
	// maxEntries caps the lists of an order, and of a response.
	maxEntries = 300_000
	pulseEvery = 5 * time.Second
	// maxSilence is how long a worker waits for the next line before it takes the executor for dead.
	maxSilence = 2 * time.Minute
)

var (
	// ErrUnavailable means that no executor took the order, so it should be sent again later.
	ErrUnavailable = errors.New("the executor could not be reached")
	// ErrBrokenAnswer means that an executor took the order and gave no result. It may have
	// been stopped, or the order may have crashed it, so the order gets only a few more tries.
	ErrBrokenAnswer = errors.New("the executor gave no result")
)

// Engine does sandbox work on this machine.
type Engine interface {
	Execute(ctx context.Context, request engine.Request) (*record.Run, error)
}

// Executor does sandbox work for a repository, on this machine or another.
type Executor interface {
	Execute(ctx context.Context, repo task.Repo, request engine.Request) (*record.Run, error)
}

// Local is an [Executor] in the worker's own process.
type Local struct{ Engine Engine }

// Execute needs nothing of the repository, since the request names its mirror.
func (l Local) Execute(ctx context.Context, _ task.Repo, request engine.Request) (*record.Run, error) {
	return l.Engine.Execute(ctx, request)
}

type order struct {
	Request engine.Request `json:"request"`
	// Remote is nil for work that reads no repository.
	Remote *forge.Remote `json:"remote,omitempty"`
}

// A line is one JSON object of the response. An empty one only shows that the executor lives.
type line struct {
	Event *record.Event `json:"event,omitempty"`
	Run   *record.Run   `json:"run,omitempty"`
	// Patch repeats the run's, since JSON text keeps only UTF-8.
	Patch   []byte  `json:"patch,omitempty"`
	Failure *string `json:"failure,omitempty"`
	Cause   cause   `json:"cause,omitempty"`
}

// A cause tells the worker what to make of a failure.
type cause string

const (
	noSandbox cause = "no-sandbox"
	noModel   cause = "no-model"
	// transient is trouble with GitHub, or an executor that is stopping.
	transient cause = "passing"
	refused   cause = "refused"
)
