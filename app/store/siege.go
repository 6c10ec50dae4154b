package store

import (
	"context"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Siege is the event of a task that an audit started, for a change to an agent's instructions.
const Siege = "siege"

// AddConcluded gives a task one more check, which already has its result.
func (s *Store) AddConcluded(ctx context.Context, t *Task, kind record.Kind, result Result) error {
	return s.exec(ctx, `INSERT INTO checks (task_id, kind, result) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, t.ID, kind, result)
}
