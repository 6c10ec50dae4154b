package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/backends"
)

// Options configure an [Engine].
type Options struct {
	Host config.Host
	// Progress, when set, is told each event of each run as it happens, one call
	// at a time. While it is busy with one run, the events of others wait and their work goes on.
	Progress func(record.Event)
	// Output, when set, is told each line of a job's log as [Engine.Run] gets it, with secrets masked.
	// Runs that overlap call it at the same time.
	Output func(job, line string)
	// Models is asked at the start of each run that may use one, so that a change
	// needs no restart. Nil means that there is no model.
	Models func(context.Context) (config.Models, error)
}

// Engine does the work that needs a sandbox. It is safe for concurrent use.
type Engine struct {
	options Options

	mu     sync.Mutex
	runner *runner.Runner

	// events guards the Events and Usage of the runs under way. It is held only to add to them.
	events   sync.Mutex
	listener *listener
}

// New returns an engine. It starts nothing until there is work, so a machine with
// no sandbox shows itself then, as an error that wraps [ErrNoSandbox].
func New(options Options) (*Engine, error) {
	if options.Host.CacheDir == "" {
		return nil, errors.New("the engine needs a cache folder")
	}
	return &Engine{options: options, listener: &listener{tell: options.Progress}}, nil
}

// ErrNoSandbox means that this machine cannot start a sandbox, so nothing ran.
var ErrNoSandbox = sandbox.ErrUnavailable

// Execute does the work that the request's Kind names.
func (e *Engine) Execute(ctx context.Context, req Request) (*record.Run, error) {
	switch req.Kind {
	case record.KindRun:
		return e.Run(ctx, req)
	case record.KindAttack:
		return e.Attack(ctx, req)
	case record.KindProve:
		return e.Prove(ctx, req)
	case record.KindRepair:
		return e.Repair(ctx, req)
	case record.KindHarden:
		return e.Harden(ctx, req)
	case record.KindSolve:
		return e.Solve(ctx, req)
	case record.KindValidate:
		return e.Validate(ctx, req)
	case record.KindSiege:
		return e.Siege(ctx, req)
	default:
		return nil, fmt.Errorf("%q is not a kind of sandbox work", req.Kind)
	}
}

// Close destroys every sandbox that is left.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runner == nil {
		return nil
	}
	err := errors.Join(e.runner.Backend.Close(), e.runner.Proxy.Close(), e.runner.Images.Close())
	e.runner = nil
	return err
}

// start opens the sandbox and its proxy on first use. A failure is not kept, since an operator may mend it.
func (e *Engine) start(ctx context.Context) (*runner.Runner, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runner != nil {
		return e.runner, nil
	}
	host := e.options.Host
	tools, err := toolchain.NewStore(filepath.Join(host.CacheDir, "toolchains"), host.ToolCache)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSandbox, err)
	}
	images, err := backends.OpenImages(host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSandbox, err)
	}
	backend, err := backends.Open(ctx, host)
	if err != nil {
		return nil, err
	}
	proxy, err := backends.OpenProxy(host)
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	e.runner = &runner.Runner{Backend: backend, Proxy: proxy, Tools: tools, Images: images, ActionsMirror: host.ActionsMirror}
	return e.runner, nil
}
