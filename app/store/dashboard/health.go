package dashboard

import (
	"context"
	"time"

	"github.com/pipeproof/pipeproof/app/store"
)

// Vitals are facts about the whole server.
type Vitals struct {
	// Serving is set while some server leads the job queue.
	Serving       bool   `json:"serving"`
	Postgres      string `json:"postgres"`
	Installations int    `json:"installations"`
	// LastWebhook is nil if none has come in the last 8 days.
	LastWebhook *time.Time `json:"last_webhook"`
	LastEvent   string     `json:"last_event,omitempty"`
}

// Vitals reads the server's vitals.
func (s *Store) Vitals(ctx context.Context) (v Vitals, err error) {
	if v.Serving, err = s.tasks.HasLeader(ctx); err != nil {
		return v, err
	}
	err = s.db.QueryRow(ctx, `
		SELECT split_part(current_setting('server_version'), ' ', 1), (SELECT count(*) FROM installations), received_at, coalesce(event, '')
		FROM (SELECT) one LEFT JOIN (SELECT received_at, event FROM deliveries ORDER BY received_at DESC LIMIT 1) newest ON true`,
	).Scan(&v.Postgres, &v.Installations, &v.LastWebhook, &v.LastEvent)
	return v, err
}

// Snapshot is the whole server at one moment, for operators.
type Snapshot struct {
	Vitals
	Fleet   Fleet               `json:"fleet"`
	Totals  Totals              `json:"effort"`
	Queues  []store.QueueHealth `json:"queues"`
	Working []Work              `json:"working"`
	Runs    []RunSummary        `json:"runs"`
}

// Snapshot lists at most limit tasks and as many runs.
func (s *Store) Snapshot(ctx context.Context, scope store.Scope, limit int) (snapshot Snapshot, err error) {
	if snapshot.Vitals, err = s.Vitals(ctx); err != nil {
		return snapshot, err
	}
	if snapshot.Fleet, err = s.Fleet(ctx, scope); err != nil {
		return snapshot, err
	}
	if snapshot.Totals, err = s.Totals(ctx, scope); err != nil {
		return snapshot, err
	}
	if snapshot.Queues, err = s.tasks.Queues(ctx, scope); err != nil {
		return snapshot, err
	}
	if snapshot.Working, err = s.Working(ctx, scope, "", limit); err != nil {
		return snapshot, err
	}
	snapshot.Runs, err = s.Runs(ctx, scope, RunFilter{Limit: limit})
	return snapshot, err
}
