package dashboard

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

// FixCounts counts the fixes that have not ended.
type FixCounts struct {
	Waiting int `json:"waiting"`
	Open    int `json:"open"`
}

// FixCounts counts the fixes of a scope.
func (s *Store) FixCounts(ctx context.Context, scope store.Scope) (FixCounts, error) {
	return query.First(query.Scoped(ctx, s.db, pgx.RowToStructByPos[FixCounts], scope.Repos, `
		SELECT count(*) FILTER (WHERE state = @waiting), count(*) FILTER (WHERE state <> @waiting)
		FROM fixes WHERE state IN (@waiting, @ready, @opened) AND `+scope.On("repository_id"),
		pgx.NamedArgs{"waiting": task.FixWaiting, "ready": task.FixReady, "opened": task.FixOpened}))
}

// FixLine is one line of a list of fixes.
type FixLine struct {
	// Key is its task's key.
	Key        string        `json:"key"`
	Repository string        `json:"repository"`
	Commit     string        `json:"commit"`
	Branch     string        `json:"branch"`
	Pull       int           `json:"pull,omitempty"`
	State      task.FixState `json:"state"`
	FixPull    int           `json:"fix_pull,omitempty"`
	CI         store.Status  `json:"ci,omitempty"`
	ApprovedBy string        `json:"approved_by,omitempty"`
	RejectedBy string        `json:"rejected_by,omitempty"`
	Note       string        `json:"note,omitempty"`
	Changed    time.Time     `json:"changed"`
	// Workflow is the one that failed. A hardening and a solved issue have none.
	Workflow string `json:"workflow,omitempty"`
}

// FixFilter chooses fixes in some states, or else the one of a task.
type FixFilter struct {
	States        []task.FixState
	TaskID        int64
	Offset, Limit int
}

// Fixes lists fixes, newest first.
func (s *Store) Fixes(ctx context.Context, scope store.Scope, filter FixFilter) ([]FixLine, error) {
	return query.Scoped(ctx, s.db, pgx.RowToStructByPos[FixLine], scope.Repos, `
		SELECT t.key::text, (SELECT owner || '/' || name FROM repositories WHERE id = t.repository_id), t.commit_sha,
			coalesce(t.subject->>'branch', ''), coalesce((t.subject->>'pull')::integer, 0), state, pull_number, ci, approved_by, rejected_by, note, changed_at,
			coalesce(t.subject->'failure'->>'workflow', '')
		FROM (
			SELECT task_id, state, pull_number, ci, approved_by, rejected_by, note, changed_at FROM fixes
			WHERE `+scope.On("repository_id")+` AND CASE WHEN @task::bigint = 0 THEN state = ANY (@states) ELSE task_id = @task END
			ORDER BY task_id DESC OFFSET @offset LIMIT @limit) f
		JOIN tasks t ON t.id = task_id ORDER BY task_id DESC`,
		pgx.NamedArgs{"states": filter.States, "task": filter.TaskID, "offset": filter.Offset, "limit": filter.Limit})
}

// FixLine returns the fix of one task, or [store.ErrNotFound].
func (s *Store) FixLine(ctx context.Context, scope store.Scope, taskID int64) (FixLine, error) {
	return query.First(s.Fixes(ctx, scope, FixFilter{TaskID: taskID, Limit: 1}))
}
