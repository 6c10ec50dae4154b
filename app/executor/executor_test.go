package executor

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/VictoriaMetrics/metrics"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

type engineFunc func(context.Context, engine.Request) (*record.Run, error)

func (f engineFunc) Execute(ctx context.Context, r engine.Request) (*record.Run, error) {
	return f(ctx, r)
}

func serve(t *testing.T, do engineFunc) Client {
	mux := http.NewServeMux()
	(&Host{Engine: do, Token: "right", Slots: 1, CacheDir: t.TempDir(), Metrics: metrics.NewSet()}).Route(mux)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Client{URL: server.URL, Token: "right"}
}

var siege = engine.Request{Kind: record.KindSiege}

func TestEventsAndExactBytesComeBack(t *testing.T) {
	const patch = "+caf\xe9\n"
	for _, kind := range []record.Kind{record.KindRepair, record.KindHarden, record.KindSolve} {
		client := serve(t, func(ctx context.Context, r engine.Request) (*record.Run, error) {
			engine.ReportProgress(ctx, record.Event{Message: "half way"})
			run := record.New(r.Kind)
			run.Repair, run.Hardening, run.Search = &record.Repair{Patch: patch}, &record.Hardening{Patch: patch}, &record.Search{Patch: patch}
			return run, nil
		})
		client.Remote = func(_ context.Context, repo task.Repo) (forge.Remote, func(), error) {
			assert.Equal(t, int64(7), repo.ID)
			return forge.Remote{ID: repo.ID}, func() {}, nil // the request names no commit, so nothing is fetched
		}
		var heard []string
		listening := engine.WithProgress(t.Context(), func(e record.Event) { heard = append(heard, e.Message) })
		run, err := client.Execute(listening, task.Repo{ID: 7}, engine.Request{Kind: kind, Source: engine.Source{Dir: "the worker's mirror"}})
		require.NoError(t, err)
		assert.Equal(t, []string{"half way"}, heard)
		assert.Equal(t, patch, *task.PatchOf(run), kind)
	}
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
			_, err := client.Execute(t.Context(), task.Repo{}, request)
			assert.ErrorContains(c, err, "only on a repository that it fetches")
		}, maxSilence, pulseEvery/500)
	}
	client.Token = "wrong"
	_, err := client.Execute(t.Context(), task.Repo{}, siege)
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
	go func() { _, _ = client.Execute(ctx, task.Repo{}, siege) }()
	<-began
	_, err := client.Execute(t.Context(), task.Repo{}, siege)
	assert.ErrorIs(t, err, ErrUnavailable)
	cancel()
	<-ended
}

func TestAnAnswerWithNoResultIsBrokenAndNoOutage(t *testing.T) {
	for name, c := range map[string]struct {
		answer io.Reader
		says   string
	}{
		"ended early":        {strings.NewReader(`{}{"event":{}}`), "broke off"},
		"cut in a line":      {strings.NewReader(`{"run":{"run_`), "broke off"},
		"connection reset":   {iotest.ErrReader(&net.OpError{Op: "read", Err: syscall.ECONNRESET}), "broke off"},
		"too many bytes":     {http.MaxBytesReader(nil, io.NopCloser(strings.NewReader(`{"run":{}}`)), 5), "past the limit"},
		"too many entries":   {strings.NewReader(`{"run":{"files":[` + strings.Repeat(`"",`, 2*maxEntries)), "past the limit"},
		"without its repair": {strings.NewReader(`{"run":{"run_id":"1","kind":"repair"}}`), "not that of a repair"},
	} {
		_, err := read(c.answer, record.KindRepair, func(*record.Event) {})
		assert.ErrorIs(t, err, ErrBrokenAnswer, name)
		assert.ErrorContains(t, err, c.says, name)
		assert.False(t, forge.IsTransient(err), name)
	}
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
