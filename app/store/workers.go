package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Beat notes that a process is alive, and which jobs it is running.
func (s *Store) Beat(ctx context.Context, process string, jobs []int64) error {
	return s.exec(ctx, `
		WITH gone AS (DELETE FROM heartbeats WHERE seen_at < now() - interval '1 day' AND process <> $1)
		INSERT INTO heartbeats VALUES ($1, coalesce($2::bigint[], '{}'), now()) ON CONFLICT (process) DO UPDATE SET jobs = excluded.jobs, seen_at = now()`,
		process, jobs)
}

// Rescue puts back the running jobs that no process has named for a while, and returns their
// kinds. River would wait out each one's timeout, which for sandbox work is an hour. That costs
// a job no try, but a fifth loss ends it, lest one that kills its worker goes on to kill them all.
func (s *Store) Rescue(ctx context.Context, silence time.Duration) ([]string, error) {
	return collect(ctx, s, pgx.RowTo[string], `
		WITH lost AS (SELECT id, coalesce((metadata->>'losses')::int, 0) + 1 AS losses, metadata ? 'cancel_attempted_at' AS cancelled FROM river_job
			WHERE state = 'running' AND greatest(attempted_at, pg_postmaster_start_time()) < now() - $1::interval
				AND id NOT IN (SELECT unnest(jobs) FROM heartbeats WHERE seen_at > now() - $1::interval)
			FOR UPDATE SKIP LOCKED)
		UPDATE river_job j SET scheduled_at = now(), attempt = greatest(0, attempt - 1), metadata = metadata || jsonb_build_object('losses', losses),
			state = CASE WHEN cancelled OR losses >= 5 THEN 'discarded' ELSE 'available' END::river_job_state,
			finalized_at = CASE WHEN cancelled OR losses >= 5 THEN now() END
		FROM lost WHERE j.id = lost.id RETURNING kind`, silence)
}

// Share ranks the waiting jobs so that installations take turns: in each queue, the first job
// of each goes before the second of any. River has four priorities, and the last is for
// the work that nobody waits for.
func (s *Store) Share(ctx context.Context) error {
	return s.exec(ctx, `
		WITH ranked AS (
			SELECT j.id, row_number() OVER (PARTITION BY queue, r.installation_id ORDER BY state <> 'running', j.id) AS place
			FROM river_job j JOIN tasks t ON t.id = (args->>'task_id')::bigint JOIN repositories r ON r.id = t.repository_id
			WHERE state IN ('available', 'running') AND priority < 4),
		wanted AS (SELECT id, CASE WHEN place = 1 THEN 1 WHEN place <= 8 THEN 2 ELSE 3 END AS rank FROM ranked),
		moved AS (SELECT id, rank FROM wanted JOIN river_job USING (id) WHERE state = 'available' AND priority <> rank FOR UPDATE OF river_job SKIP LOCKED)
		UPDATE river_job j SET priority = rank FROM moved WHERE j.id = moved.id`)
}

// Overdue lists the tasks that have had a check without a result for longer than patience.
func (s *Store) Overdue(ctx context.Context, patience time.Duration) ([]*Task, error) {
	return s.tasks(ctx, `t.pending_since < now() - $1::interval AND `+unfinished, patience)
}
