package app

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/pipeproof/pipeproof/app/store"
)

// operatorRoutes are those that every kind of process has.
func (a *App) operatorRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", a.health)
	mux.HandleFunc("GET /readyz", a.ready)
	mux.HandleFunc("GET /metrics", a.showMetrics)
	return mux
}

func (a *App) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	if a.store != nil {
		if err := a.store.Pool().Ping(ctx); err != nil {
			a.databaseFailed(w, err)
			return
		}
	}
	writeJSON(w, map[string]string{"status": "ok"})
}

func (a *App) ready(w http.ResponseWriter, r *http.Request) {
	if a.stopping.Load() {
		http.Error(w, "it is stopping", http.StatusServiceUnavailable)
		return
	}
	a.health(w, r)
}

func (a *App) showMetrics(w http.ResponseWriter, r *http.Request) {
	if !a.isOperator(r) && !a.isLocal(r) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send PIPEPROOF_OPERATOR_TOKEN as a bearer token", http.StatusUnauthorized)
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	a.metrics.WritePrometheus(w)
	metrics.WriteProcessMetrics(w)
	if a.store == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	queues, err := a.store.Queues(ctx, store.Scope{All: true})
	up := uint64(1)
	if err != nil {
		up = 0
	}
	metrics.WriteGaugeUint64(w, "pipeproof_database_up", up)
	for _, queue := range queues {
		for state, count := range map[string]int{"running": queue.Running, "waiting": queue.Waiting, "retrying": queue.Retrying} {
			metrics.WriteGaugeFloat64(w, fmt.Sprintf("pipeproof_queue_jobs{queue=%q,state=%q}", queue.Name, state), float64(count))
		}
	}
	for _, queue := range queues {
		metrics.WriteGaugeFloat64(w, fmt.Sprintf("pipeproof_queue_oldest_seconds{queue=%q}", queue.Name), queue.OldestSeconds)
	}
}

// counted times the answers to webhooks, and counts them by status.
func (a *App) counted(webhooks http.Handler) http.Handler {
	seconds := a.metrics.NewPrometheusHistogramExt("pipeproof_webhook_seconds", []float64{0.005, 0.02, 0.05, 0.25, 1, 10})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, began := &statusRecorder{w, http.StatusOK}, time.Now()
		webhooks.ServeHTTP(answer, r)
		seconds.UpdateDuration(began)
		a.metrics.GetOrCreateCounter(fmt.Sprintf(`pipeproof_webhooks_total{status="%d"}`, answer.status)).Inc()
	})
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}
