package dashboard

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Work is a task as lists show it.
type Work struct {
	ID         int64     `json:"-"`
	Key        string    `json:"key"`
	Repository string    `json:"repository"`
	Event      string    `json:"event"`
	Commit     string    `json:"commit"`
	Branch     string    `json:"branch"`
	Pull       int       `json:"pull,omitempty"`
	Created    time.Time `json:"created"`
	// Pending is set while there is something left to publish. Refusal says why GitHub did not take the checks.
	Pending bool   `json:"pending"`
	Refusal string `json:"refusal,omitempty"`
	// Open lists the checks that have no result yet.
	Open []record.Kind `json:"open"`
}

const workLines = `
	SELECT t.id, t.key::text, (SELECT owner || '/' || name FROM repositories WHERE id = t.repository_id), t.event, t.commit_sha,
		coalesce(t.subject->>'branch', ''), coalesce((t.subject->>'pull')::integer, 0), t.created_at, t.pending_since IS NOT NULL, coalesce(t.refusal, ''),
		ARRAY (SELECT kind FROM checks WHERE task_id = t.id AND result IS NULL ORDER BY kind <> 'audit', kind)
	FROM tasks t WHERE `

// Working lists the oldest tasks with an open check, of one kind or of any.
func (s *Store) Working(ctx context.Context, scope store.Scope, kind record.Kind, limit int) ([]Work, error) {
	return query.Scoped(ctx, s.db, pgx.RowToStructByPos[Work], scope.Repos, workLines+scope.On("t.repository_id")+` AND t.pending_since IS NOT NULL
		AND EXISTS (SELECT FROM checks WHERE task_id = t.id AND result IS NULL AND (@kind = '' OR kind = @kind))
		ORDER BY t.created_at LIMIT @limit`, pgx.NamedArgs{"kind": string(kind), "limit": limit})
}

// WorkByKey returns one task, or [store.ErrNotFound].
func (s *Store) WorkByKey(ctx context.Context, scope store.Scope, key string) (Work, error) {
	work, err := query.First(query.Scoped(ctx, s.db, pgx.RowToStructByPos[Work], scope.Repos,
		workLines+scope.On("t.repository_id")+` AND t.key = @key::text::uuid`, pgx.NamedArgs{"key": key}))
	if store.IsUnstorable(err) {
		err = store.ErrNotFound
	}
	return work, err
}

// WorkOf returns the task of a run that has one.
func (s *Store) WorkOf(ctx context.Context, run RunSummary) (Work, error) {
	return query.First(query.Rows(ctx, s.db, pgx.RowToStructByPos[Work], workLines+`t.id = $1`, run.TaskID))
}
