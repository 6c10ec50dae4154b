package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/engine/record"
)

// LiveEvent is an event of a task's work, numbered in the order of arrival.
type LiveEvent struct {
	Seq   int64
	Event record.Event
}

// AddEvents appends events, each already JSON, to a task's.
func (s *Store) AddEvents(ctx context.Context, t *Task, events []string) error {
	return s.exec(ctx, `INSERT INTO events (task_id, event) SELECT $1, event::json FROM unnest($2::text[]) AS event`, t.ID, events)
}

// Events returns a task's newest events after a number, oldest first.
func (s *Store) Events(ctx context.Context, t *Task, after int64, limit int) ([]LiveEvent, error) {
	events, err := collect(ctx, s, pgx.RowToStructByPos[LiveEvent],
		`SELECT seq, event FROM events WHERE task_id = $1 AND seq > $2 ORDER BY seq DESC LIMIT $3`, t.ID, after, limit)
	slices.Reverse(events)
	return events, err
}

// ForgetExpired drops the events of tasks that ended a while ago, and the sessions and
// links that have run out. It takes old runs out of the sums of effort.
func (s *Store) ForgetExpired(ctx context.Context) error {
	if err := s.exec(ctx, `UPDATE runs SET recent = false WHERE recent AND started_at < now() - make_interval(days => $1)`, EffortDays); err != nil {
		return err
	}
	return s.exec(ctx, `
		WITH sessions AS (DELETE FROM sessions WHERE expires_at < now()), links AS (DELETE FROM setup_links WHERE expires_at < now())
		DELETE FROM events USING tasks t WHERE t.id = task_id AND t.pending_since IS NULL AND t.created_at < now() - interval '1 hour'`)
}
