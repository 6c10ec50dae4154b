package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// QueueHealth counts one queue's unfinished jobs.
type QueueHealth struct {
	Name     string `json:"name"`
	Running  int    `json:"running"`
	Waiting  int    `json:"waiting"`
	Retrying int    `json:"retrying"`
	// OldestSeconds is how long the job that is due longest has waited.
	OldestSeconds float64 `json:"oldest_seconds"`
}

// Queues counts the jobs of a scope's repositories.
func (s *Store) Queues(ctx context.Context, scope Scope) ([]QueueHealth, error) {
	const repository = `coalesce((SELECT repository_id FROM tasks WHERE id = (args->>'task_id')::bigint), (args->'repository'->>'ID')::bigint)`
	return scoped(ctx, s, pgx.RowToStructByPos[QueueHealth], scope, `
		SELECT q.name, count(*) FILTER (WHERE state = 'running'), count(*) FILTER (WHERE state IN ('available', 'pending', 'scheduled')),
			count(*) FILTER (WHERE state = 'retryable'),
			coalesce(greatest(0, extract(epoch FROM now() - min(scheduled_at) FILTER (WHERE state = 'available'))), 0)::float8
		FROM river_queue q LEFT JOIN (
			SELECT queue, state, scheduled_at `+liveJobs+` AND args ?| '{task_id,repository}' AND `+scope.on(repository)+`) j ON j.queue = q.name
		GROUP BY q.name ORDER BY q.name`, nil)
}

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

// Vitals returns them.
func (s *Store) Vitals(ctx context.Context) (Vitals, error) {
	return first(collect(ctx, s, pgx.RowToStructByPos[Vitals], `
		SELECT EXISTS (SELECT FROM river_leader WHERE expires_at > now()), split_part(current_setting('server_version'), ' ', 1),
			(SELECT count(*) FROM installations), received_at, coalesce(event, '')
		FROM (SELECT) one LEFT JOIN (SELECT received_at, event FROM deliveries ORDER BY received_at DESC LIMIT 1) newest ON true`))
}

// Snapshot is the whole server at one moment, for operators.
type Snapshot struct {
	Vitals
	Fleet   Fleet         `json:"fleet"`
	Effort  Effort        `json:"effort"`
	Queues  []QueueHealth `json:"queues"`
	Working []Work        `json:"working"`
	Runs    []RunSummary  `json:"runs"`
}

// Snapshot lists at most limit tasks and as many runs.
func (s *Store) Snapshot(ctx context.Context, scope Scope, limit int) (snapshot Snapshot, err error) {
	if snapshot.Vitals, err = s.Vitals(ctx); err != nil {
		return snapshot, err
	}
	if snapshot.Fleet, err = s.Fleet(ctx, scope); err != nil {
		return snapshot, err
	}
	if snapshot.Effort, err = s.Effort(ctx, scope); err != nil {
		return snapshot, err
	}
	if snapshot.Queues, err = s.Queues(ctx, scope); err != nil {
		return snapshot, err
	}
	if snapshot.Working, err = s.Working(ctx, scope, "", limit); err != nil {
		return snapshot, err
	}
	snapshot.Runs, err = s.Runs(ctx, scope, RunFilter{Limit: limit})
	return snapshot, err
}
