package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Deed is an entry in the log of what people did in the dashboard.
type Deed struct {
	Time   time.Time `json:"time"`
	Actor  string    `json:"actor"`
	Action string    `json:"action"`
	Detail string    `json:"detail,omitempty"`
}

// LogDeed takes 0 for a deed that is about the server and no repository.
func (s *Store) LogDeed(ctx context.Context, repoID int64, deed Deed) error {
	return s.exec(ctx, `INSERT INTO audit_log (repository_id, actor, action, detail) VALUES (nullif($1::bigint, 0), $2, $3, $4)`,
		repoID, deed.Actor, deed.Action, deed.Detail)
}

// Deeds lists the newest about a repository, or with 0, about the server.
func (s *Store) Deeds(ctx context.Context, repoID int64, limit int) ([]Deed, error) {
	return scoped(ctx, s, pgx.RowToStructByPos[Deed], Scope{}, `
		SELECT logged_at, actor, action, detail FROM audit_log WHERE repository_id = @repo OR @repo::bigint = 0 AND repository_id IS NULL
		ORDER BY seq DESC LIMIT @limit`, pgx.NamedArgs{"repo": repoID, "limit": limit})
}
