package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Checks returns a task's checks, the audit first.
func (s *Store) Checks(ctx context.Context, t *task.Task) (task.Checks, error) {
	return query.Rows(ctx, s.db, pgx.RowToAddrOfStructByPos[task.Check],
		`SELECT kind, github_id, result, published, progress FROM checks WHERE task_id = $1 ORDER BY kind <> 'audit'`, t.ID)
}

// Conclude gives a check its result, and reports false if it already has one.
func (s *Store) Conclude(ctx context.Context, t *task.Task, kind record.Kind, result task.Result) (bool, error) {
	return query.Changed(ctx, s.db, `UPDATE checks SET result = $3 WHERE task_id = $1 AND kind = $2 AND result IS NULL`, t.ID, kind, result)
}

// AddConcluded gives a task one more check, which already has its result.
func (s *Store) AddConcluded(ctx context.Context, t *task.Task, kind record.Kind, result task.Result) error {
	return query.Exec(ctx, s.db, `INSERT INTO checks (task_id, kind, result) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, t.ID, kind, result)
}

// SaveProgress notes how far a check's work is, and reports false if it has ended.
func (s *Store) SaveProgress(ctx context.Context, t *task.Task, kind record.Kind, progress string) (bool, error) {
	return query.Changed(ctx, s.db, `UPDATE checks SET progress = $3 WHERE task_id = $1 AND kind = $2 AND result IS NULL`, t.ID, kind, progress)
}

// SavePublished stores what GitHub has of a check.
func (s *Store) SavePublished(ctx context.Context, t *task.Task, check *task.Check) error {
	return query.Exec(ctx, s.db, `UPDATE checks SET github_id = $3, published = $4 WHERE task_id = $1 AND kind = $2`,
		t.ID, check.Kind, check.GitHubID, check.Published)
}

// Reply is what was last sent for a comment, a review or a SARIF upload.
type Reply struct {
	GitHubID int64
	Digest   string
}

// Reply returns the reply under a key, or the zero value.
func (s *Store) Reply(ctx context.Context, repoID int64, key string) (reply Reply, err error) {
	err = s.db.QueryRow(ctx, `SELECT github_id, digest FROM replies WHERE repository_id = $1 AND key = $2`, repoID, key).Scan(&reply.GitHubID, &reply.Digest)
	if errors.Is(err, pgx.ErrNoRows) {
		return Reply{}, nil
	}
	return reply, err
}

// SaveReply stores the reply under a key.
func (s *Store) SaveReply(ctx context.Context, repoID int64, key string, reply Reply) error {
	return query.Exec(ctx, s.db, `
		INSERT INTO replies (repository_id, key, github_id, digest) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repository_id, key) DO UPDATE SET github_id = $3, digest = $4, saved_at = now()`, repoID, key, reply.GitHubID, reply.Digest)
}
