package executor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metrics"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs"
)

type engineFunc func(context.Context, engine.Request) (*record.Run, error)

func (f engineFunc) Execute(ctx context.Context, r engine.Request) (*record.Run, error) {
	return f(ctx, r)
}

func serve(t *testing.T, do engineFunc) Client {
	mux := http.NewServeMux()
	(&Host{Engine: do, Token: "right", Slots: 1, Metrics: metrics.NewSet()}).Route(mux)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Client{URL: server.URL, Token: "right"}
}

var siege = engine.Request{Kind: record.KindSiege}

func TestEventsAndExactBytesComeBack(t *testing.T) {
	client := serve(t, func(ctx context.Context, r engine.Request) (*record.Run, error) {
		engine.ReportProgress(ctx, record.Event{Message: "half way"})
		run := record.New(r.Kind)
		run.Repair = &record.Repair{Patch: "+caf\xe9\n"}
		return run, nil
	})
	var heard []string
	run, err := client.Execute(engine.WithProgress(t.Context(), func(e record.Event) { heard = append(heard, e.Message) }), siege)
	require.NoError(t, err)
	assert.Equal(t, []string{"half way"}, heard)
	assert.Equal(t, "+caf\xe9\n", run.Repair.Patch)
}

func TestWhatAnExecutorRefuses(t *testing.T) {
	client := serve(t, func(context.Context, engine.Request) (*record.Run, error) {
		t.Error("the order was carried out")
		return nil, assert.AnError
	})
	for _, request := range []engine.Request{
		{Kind: record.KindAttack},
		{Kind: record.KindSiege, Siege: engine.SiegeRequest{Mounts: []string{"/etc"}}},
	} {
		// The slot of the order before may not be free yet.
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			_, err := client.Execute(t.Context(), request)
			assert.ErrorContains(c, err, "only on a repository that it fetches")
		}, silence, pulseEvery/500)
	}
	client.Token = "wrong"
	_, err := client.Execute(t.Context(), siege)
	assert.ErrorContains(t, err, "PIPEPROOF_EXECUTOR_TOKEN")
}

func TestABusyExecutorTurnsWorkAwayAndACancelReachesIt(t *testing.T) {
	began, ended := make(chan struct{}), make(chan struct{})
	client := serve(t, func(ctx context.Context, _ engine.Request) (*record.Run, error) {
		close(began)
		<-ctx.Done()
		close(ended)
		return nil, ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = client.Execute(ctx, siege) }()
	<-began
	_, err := client.Execute(t.Context(), siege)
	assert.ErrorIs(t, err, jobs.ErrNoExecutor)
	cancel()
	<-ended
}

func FuzzRead(f *testing.F) {
	f.Add(`{}{"event":{"message":"a"}}{"run":{"run_id":"1-a","kind":"repair","repair":{}},"patch":"Kw=="}`)
	f.Add(`{"failure":"x","cause":"passing"}`)
	f.Add(`{"run":{"run_id":"../x","kind":"repair"}}`)
	f.Fuzz(func(t *testing.T, response string) {
		if run, err := read(strings.NewReader(response), record.KindRepair, func(*record.Event) {}); err == nil {
			require.NotNil(t, run.Repair)
			require.NotContains(t, run.ID, "/")
		}
	})
}
