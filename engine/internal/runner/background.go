package runner

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

// A backgroundStep is a script with `background: true`, which runs beside the steps after it.
// Its output, its files and its result are taken in only when the job waits for it.
type backgroundStep struct {
	call    *call
	active  *activeStep
	env     map[string]string
	cancel  context.CancelFunc
	done    chan struct{}
	timeout time.Duration

	// These are set once done is closed. The sandbox's cap on output bounds the buffer.
	output bytes.Buffer
	exit   sandbox.Exit
	err    error
	took   time.Duration
}

func (c *call) startInBackground(ctx context.Context, command sandbox.Command, env map[string]string) {
	ctx, cancel := context.WithCancel(ctx)
	b := &backgroundStep{call: c, active: c.current, env: env, cancel: cancel, done: make(chan struct{}), timeout: command.Timeout}
	c.background = append(c.background, b)
	output := &closableWriter{to: &b.output}
	command.Stdout, command.Stderr = output, output
	go func() {
		defer close(b.done)
		defer output.close()
		began := time.Now()
		b.err = safely.Call(func() (err error) {
			b.exit, err = c.box.Exec(ctx, command)
			return err
		})
		b.took = time.Since(began)
	}()
}

// control carries out a `wait`, `wait-all` or `cancel`.
func (j *jobRun) control(ctx context.Context, control pipeline.Control) error {
	for _, b := range slices.Clone(j.background) {
		isNamed := slices.ContainsFunc(control.IDs, func(id string) bool { return strings.EqualFold(id, b.call.step.ID) })
		if !isNamed && !control.All {
			continue
		}
		if control.Cancel {
			b.cancel()
		}
		began := time.Now()
		<-b.done
		j.timeLeft -= time.Since(began)
		j.background = slices.DeleteFunc(j.background, func(other *backgroundStep) bool { return other == b })
		if err := j.takeIn(ctx, b, control); err != nil {
			return err
		}
	}
	return nil
}

// takeIn finishes the result that a background step got when it started.
func (j *jobRun) takeIn(ctx context.Context, b *backgroundStep, control pipeline.Control) error {
	defer b.cancel()
	c, result := b.call, &j.results[b.active.index]
	j.current = b.active
	defer func() {
		result.Log, result.Duration, result.TimedOut = b.active.log.String(), b.took, b.active.timedOut
	}()
	reader := &commandReader{log: b.active.log, obey: c.obey}
	_, _ = reader.Write(b.output.Bytes()) // close has its error
	if err := reader.close(); err != nil {
		return err
	}
	if wasCancelled := control.Cancel && b.err != nil; wasCancelled {
		j.top.steps.Set(c.step.ID, eval.ObjectOf("outputs", c.outputs, "outcome", "cancelled", "conclusion", "cancelled"))
		return ctx.Err()
	} else if b.err != nil {
		return b.err
	}
	failure, err := j.judge(c.finish(ctx, b.exit, b.took >= b.timeout, b.env))
	if err != nil {
		return err
	}
	wasGreen := !j.top.failed
	result.Conclusion, result.Failed, result.Log = record.JobSuccess, failure != "", b.active.log.String()
	result.Requests = j.session.Requests()[b.active.requestsBefore:]
	c.settle(result)
	if wasGreen && j.top.failed {
		j.failure = j.diagnose(result, failure)
	}
	return nil
}

// A closableWriter drops what a script's own background processes print after it has ended.
type closableWriter struct {
	mu     sync.Mutex
	to     io.Writer
	closed bool
}

func (w *closableWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return len(data), nil
	}
	return w.to.Write(data)
}

func (w *closableWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
}
