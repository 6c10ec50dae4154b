package executor

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Host takes orders over HTTP. All that it keeps between them can be fetched again.
type Host struct {
	Engine   Engine
	Token    string
	CacheDir string
	// Slots is how many orders run at once. Any more are turned away, to be sent again.
	Slots   int
	Metrics *metrics.Set

	slots chan struct{}
}

// Route adds the host to a server.
func (h *Host) Route(mux *http.ServeMux) {
	h.slots = make(chan struct{}, h.Slots)
	h.Metrics.NewGauge("pipeproof_executor_busy_slots", func() float64 { return float64(len(h.slots)) })
	mux.HandleFunc("POST "+route, h.serve)
}

func (h *Host) serve(w http.ResponseWriter, r *http.Request) {
	given, wanted := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+h.Token))
	if h.Token == "" || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
		http.Error(w, "the token is not this executor's PIPEPROOF_EXECUTOR_TOKEN", http.StatusUnauthorized)
		return
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		http.Error(w, "every slot is busy", http.StatusServiceUnavailable)
		return
	}
	var o order
	// A field that this version does not know may be one that limits the work.
	decoder := json.NewDecoder(bounded.Entries(http.MaxBytesReader(w, r.Body, maxOrderBytes), maxEntries))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&o)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || errors.Is(err, bounded.ErrEntries) {
		http.Error(w, fmt.Sprintf("the order is past the limit of %d MiB, or of %d entries", maxOrderBytes>>20, maxEntries), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the order cannot be read; upgrade executors before servers: "+err.Error(), http.StatusBadRequest)
		return
	}
	log := zerolog.Ctx(r.Context()).With().Str("repository", o.Request.Repository).Str("commit", o.Request.Source.Commit).Logger()
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := &stream{w: w}
	stop := out.pulse()
	run, err := h.execute(engine.WithProgress(r.Context(), func(event record.Event) { out.send(line{Event: &event}) }), o)
	stop()
	if err != nil {
		log.Warn().Err(err).Msg("An order failed")
		out.send(line{Failure: new(err.Error()), Cause: causeOf(err)})
		return
	}
	h.Metrics.GetOrCreateCounter(fmt.Sprintf("pipeproof_executor_runs_total{kind=%q}", run.Kind)).Inc()
	log.Info().Str("run", run.ID).Msgf("Finished the %s", run.Kind)
	out.send(line{Run: run, Patch: []byte(*task.PatchOf(run))})
}

func (h *Host) execute(ctx context.Context, o order) (*record.Run, error) {
	r := o.Request
	// An order may reach none of this machine's own files.
	r.Source.Dir = ""
	usesHostFiles := r.UserTools || r.Command != "" || r.Siege.Command != "" || len(r.Siege.Mounts) > 0
	hasRepo, needsRepo := o.Remote != nil, r.Kind != record.KindSiege
	if usesHostFiles || hasRepo != needsRepo {
		return nil, forge.Refusal("an executor works only on a repository that it fetches, and with none of its own tools")
	}
	if o.Remote != nil {
		commits := slices.DeleteFunc([]string{r.Source.Commit, r.Trigger.BaseCommit, r.LastGreen}, func(commit string) bool { return commit == "" })
		mirror, err := o.Remote.Fetch(ctx, h.CacheDir, commits...)
		if err != nil {
			return nil, err
		}
		r.Source.Dir = mirror.Dir
	}
	run, err := h.Engine.Execute(ctx, r)
	// A run that was cut short says "inconclusive", which must not be taken for its verdict.
	return run, errors.Join(err, ctx.Err())
}

func causeOf(err error) cause {
	switch {
	case errors.Is(err, context.Canceled) || forge.IsTransient(err):
		return transient
	case errors.Is(err, engine.ErrNoSandbox):
		return noSandbox
	case errors.Is(err, engine.ErrNoModel):
		return noModel
	case forge.IsPermanent(err):
		return refused
	}
	return ""
}

// stream is one order's response. Its lock is its own, so a slow worker holds up only its own run.
type stream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

// send ignores errors, since a worker that has gone ends the request's context.
func (s *stream) send(l line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(maxSilence))
	_ = json.NewEncoder(s.w).Encode(l)
	_ = control.Flush()
}

func (s *stream) pulse() (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(pulseEvery); ; {
			s.send(line{})
			select {
			case <-done:
				return
			case <-ticks:
			}
		}
	})
	return func() { close(done); running.Wait() }
}
