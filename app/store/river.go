package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

// This file holds all SQL that names River's tables. It does what River's API cannot, and
// so depends on River's schema. river_test.go fails when an upgrade of River changes that.

// liveJobs selects River's jobs that will still run. A task's jobs have task_id in their arguments.
const liveJobs = `FROM river_job WHERE state IN ('available', 'pending', 'retryable', 'running', 'scheduled')`

// LiveJobs lists a task's jobs that are running or waiting to.
func (s *Store) LiveJobs(ctx context.Context, t *task.Task) ([]int64, error) {
	return query.Rows(ctx, s.db, pgx.RowTo[int64], `SELECT id `+liveJobs+` AND args @> jsonb_build_object('task_id', $1::bigint)`, t.ID)
}

// Orphans lists the pending tasks that no job is left to finish.
func (s *Store) Orphans(ctx context.Context) ([]*task.Task, error) {
	return s.tasks(ctx, `t.pending_since IS NOT NULL AND NOT EXISTS (SELECT `+liveJobs+` AND args @> jsonb_build_object('task_id', t.id))`)
}

// deleteJobsOf deletes an installation's jobs, except those that are running. A job
// that has no task yet has a [task.Repo] in its arguments.
func (s *Store) deleteJobsOf(ctx context.Context, installationID int64) error {
	return query.Exec(ctx, s.db, `
		DELETE FROM river_job WHERE state <> 'running' AND (
			(args->'repository'->>'InstallationID')::bigint = $1
			OR (args->>'task_id')::bigint IN (SELECT t.id FROM tasks t JOIN repositories r ON r.id = t.repository_id WHERE r.installation_id = $1))`,
		installationID)
}

// Beat notes that a process is alive, and which jobs it is running.
func (s *Store) Beat(ctx context.Context, process string, jobs []int64) error {
	return query.Exec(ctx, s.db, `
		WITH gone AS (DELETE FROM heartbeats WHERE seen_at < now() - interval '1 day' AND process <> $1)
		INSERT INTO heartbeats VALUES ($1, coalesce($2::bigint[], '{}'), now()) ON CONFLICT (process) DO UPDATE SET jobs = excluded.jobs, seen_at = now()`,
		process, jobs)
}

// MaxLosses is how often a job may lose the process that runs it. The job
// itself may be what kills them, so it is not handed on for ever.
const MaxLosses = 5

// Rescue requeues the running jobs that no heartbeat has named for a while, and returns their kinds.
// River would wait out each job's timeout, which for sandbox work is an hour. A rescue uses up no attempt.
func (s *Store) Rescue(ctx context.Context, silence time.Duration) ([]string, error) {
	return query.Rows(ctx, s.db, pgx.RowTo[string], `
		WITH lost AS (SELECT id, coalesce((metadata->>'losses')::int, 0) + 1 AS losses, metadata ? 'cancel_attempted_at' AS cancelled FROM river_job
			WHERE state = 'running' AND greatest(attempted_at, pg_postmaster_start_time()) < now() - $1::interval
				AND id NOT IN (SELECT unnest(jobs) FROM heartbeats WHERE seen_at > now() - $1::interval)
			FOR UPDATE SKIP LOCKED)
		UPDATE river_job j SET scheduled_at = now(), attempt = greatest(0, attempt - 1), metadata = metadata || jsonb_build_object('losses', losses),
			state = CASE WHEN cancelled OR losses >= $2 THEN 'discarded' ELSE 'available' END::river_job_state,
			finalized_at = CASE WHEN cancelled OR losses >= $2 THEN now() END
		FROM lost WHERE j.id = lost.id RETURNING kind`, silence, MaxLosses)
}

// TakeTurns ranks the waiting jobs so that installations take turns: in each queue, the first job
// of each goes before the second of any. River has four priorities, and the last is for
// the work that nobody waits for.
func (s *Store) TakeTurns(ctx context.Context) error {
	return query.Exec(ctx, s.db, `
		WITH ranked AS (
			SELECT j.id, row_number() OVER (PARTITION BY queue, r.installation_id ORDER BY state <> 'running', j.id) AS place
			FROM river_job j JOIN tasks t ON t.id = (args->>'task_id')::bigint JOIN repositories r ON r.id = t.repository_id
			WHERE state IN ('available', 'running') AND priority < 4),
		wanted AS (SELECT id, CASE WHEN place = 1 THEN 1 WHEN place <= 8 THEN 2 ELSE 3 END AS rank FROM ranked),
		moved AS (SELECT id, rank FROM wanted JOIN river_job USING (id) WHERE state = 'available' AND priority <> rank FOR UPDATE OF river_job SKIP LOCKED)
		UPDATE river_job j SET priority = rank FROM moved WHERE j.id = moved.id`)
}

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
	return query.Scoped(ctx, s.db, pgx.RowToStructByPos[QueueHealth], scope.Repos, `
		SELECT q.name, count(*) FILTER (WHERE state = 'running'), count(*) FILTER (WHERE state IN ('available', 'pending', 'scheduled')),
			count(*) FILTER (WHERE state = 'retryable'),
			coalesce(greatest(0, extract(epoch FROM now() - min(scheduled_at) FILTER (WHERE state = 'available'))), 0)::float8
		FROM river_queue q LEFT JOIN (
			SELECT queue, state, scheduled_at `+liveJobs+` AND args ?| '{task_id,repository}' AND `+scope.On(repository)+`) j ON j.queue = q.name
		GROUP BY q.name ORDER BY q.name`, nil)
}

// HasLeader reports whether some server is running River's periodic jobs.
func (s *Store) HasLeader(ctx context.Context) (has bool, err error) {
	err = s.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM river_leader WHERE expires_at > now())`).Scan(&has)
	return has, err
}
