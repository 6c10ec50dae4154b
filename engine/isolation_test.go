package engine_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

func newEngine(t *testing.T, options engine.Options) *engine.Engine {
	options.Host.CacheDir, options.Host.Backend = t.TempDir(), "bwrap"
	e, err := engine.New(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

func commandRequest(t *testing.T, command string) engine.Request {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"README": "text\n"})
	return engine.Request{Source: engine.Source{Dir: dir}, Command: command}
}

func TestAStuckListenerHoldsUpNoOtherRun(t *testing.T) {
	t.Parallel()
	for _, shared := range []bool{false, true} {
		stuck, release := make(chan struct{}), make(chan struct{})
		var once sync.Once
		var heard []string
		listen := func(event record.Event) {
			heard = append(heard, event.Message)
			once.Do(func() {
				close(stuck)
				<-release
			})
		}
		options, ctx, runsHeard := engine.Options{}, engine.WithProgress(t.Context(), listen), 1
		if shared {
			options, ctx, runsHeard = engine.Options{Progress: listen}, t.Context(), 2
		}
		e, req := newEngine(t, options), commandRequest(t, "true")
		var first sync.WaitGroup
		first.Go(func() {
			_, err := e.Run(ctx, req)
			assert.NoError(t, err)
		})
		<-stuck

		second, err := e.Run(t.Context(), req)
		close(release)
		first.Wait()
		require.NoError(t, err)
		assert.Equal(t, record.JobSuccess, second.Jobs[0].Conclusion)
		assert.Equal(t, runsHeard, strings.Count(strings.Join(heard, "\n"), "command: success"))
	}
}

// A listener stands in for the bug, since it is called from deep inside the work.
func panicAt(t *testing.T, message string) context.Context {
	return engine.WithProgress(t.Context(), func(event record.Event) {
		if strings.Contains(event.Message, message) {
			panic("boom")
		}
	})
}

func TestAPanicEndsARepairAndLeavesTheEngineWorking(t *testing.T) {
	t.Parallel()
	e, req := newEngine(t, engine.Options{}), commandRequest(t, "false")
	_, err := e.Repair(panicAt(t, "to tell a flake"), req)
	require.ErrorContains(t, err, "a bug in Pipeproof stopped the work: boom")

	run, err := e.Run(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, record.JobFailure, run.Jobs[0].Conclusion)
}

func TestAPanicInATrialEndsTheSiege(t *testing.T) {
	e := besieger(t, config.Host{})
	_, err := e.Siege(panicAt(t, "started"), engine.Request{Siege: engine.SiegeRequest{Command: "testdata/siege/careful.sh"}})
	assert.ErrorContains(t, err, "a bug in Pipeproof stopped the work: boom")
}
