package store

import (
	"context"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

// AddEvents appends events, each already JSON, to a task's.
func (s *Store) AddEvents(ctx context.Context, t *task.Task, events []string) error {
	return query.Exec(ctx, s.db, `INSERT INTO events (task_id, event) SELECT $1, event::json FROM unnest($2::text[]) AS event`, t.ID, events)
}
