package store

import "context"

// expireAtOnce keeps each statement short. A backlog goes over several sweeps.
const expireAtOnce = 2000

// Expire deletes what is older than a number of days. It spares unfinished work, fixes that
// are open or waiting, and the records behind each default branch's present standing.
func (s *Store) Expire(ctx context.Context, days int) error {
	const (
		old    = ` < now() - make_interval(days => $1)`
		needed = `(t.pending_since IS NOT NULL OR EXISTS (SELECT FROM fixes f WHERE f.task_id = t.id AND f.state IN ('ready', 'waiting', 'opened')))`
	)
	// A run leaves the sums of effort before it goes.
	if err := s.exec(ctx, `UPDATE runs SET recent = false WHERE recent AND started_at`+old, days); err != nil {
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
		if err := s.exec(ctx, statement, days, expireAtOnce); err != nil {
			return err
		}
	}
	return nil
}
