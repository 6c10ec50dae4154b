package store

import (
	"context"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
)

// expireAtOnce keeps each statement short. A backlog goes over several sweeps.
const expireAtOnce = 2000

// Expire deletes what is older than a number of days. It spares unfinished work, fixes that
// are open or waiting, and the records behind each default branch's report.
func (s *Store) Expire(ctx context.Context, days int) error {
	const (
		old    = ` < now() - make_interval(days => $1)`
		needed = `(t.pending_since IS NOT NULL OR EXISTS (SELECT FROM fixes f WHERE f.task_id = t.id AND f.state IN ('ready', 'waiting', 'opened')))`
	)
	// A trigger takes a run out of the totals when it stops being recent, so that must come first.
	if err := query.Exec(ctx, s.db, `UPDATE runs SET recent = false WHERE recent AND started_at`+old, days); err != nil {
		return err
	}
	for _, statement := range []string{
		`DELETE FROM runs WHERE id IN (SELECT id FROM runs r WHERE started_at` + old + ` AND NOT recent
			AND NOT EXISTS (SELECT FROM tasks t WHERE t.id = r.task_id AND ` + needed + `)
			AND NOT EXISTS (SELECT FROM standings s WHERE s.repository_id = r.repository_id AND strpos(s.standing::text, r.id) > 0) LIMIT $2)`,
		`DELETE FROM tasks WHERE id IN (SELECT id FROM tasks t WHERE created_at` + old + ` AND NOT ` + needed + `
			AND NOT EXISTS (SELECT FROM runs WHERE task_id = t.id) LIMIT $2)`,
		`DELETE FROM replies WHERE ctid IN (SELECT ctid FROM replies WHERE saved_at` + old + ` LIMIT $2)`,
		`DELETE FROM scores WHERE ctid IN (SELECT ctid FROM scores WHERE scored_at` + old + ` AND NOT EXISTS (SELECT FROM runs WHERE id = run_id) LIMIT $2)`,
		`DELETE FROM spending WHERE ctid IN (SELECT ctid FROM spending WHERE day` + old + ` LIMIT $2)`,
	} {
		if err := query.Exec(ctx, s.db, statement, days, expireAtOnce); err != nil {
			return err
		}
	}
	return nil
}

// TotalsDays is how long a run counts in the dashboard's totals.
const TotalsDays = 30

// ForgetExpired drops the events of tasks that ended a while ago, and the sessions and
// links that have run out. It takes old runs out of the totals.
func (s *Store) ForgetExpired(ctx context.Context) error {
	if err := query.Exec(ctx, s.db, `UPDATE runs SET recent = false WHERE recent AND started_at < now() - make_interval(days => $1)`, TotalsDays); err != nil {
		return err
	}
	return query.Exec(ctx, s.db, `
		WITH sessions AS (DELETE FROM sessions WHERE expires_at < now()), links AS (DELETE FROM setup_links WHERE expires_at < now())
		DELETE FROM events USING tasks t WHERE t.id = task_id AND t.pending_since IS NULL AND t.created_at < now() - interval '1 hour'`)
}
