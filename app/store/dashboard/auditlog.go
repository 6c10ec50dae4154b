package dashboard

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
)

// AuditEntry is an entry in the log of what people did in the dashboard.
type AuditEntry struct {
	Time   time.Time `json:"time"`
	Actor  string    `json:"actor"`
	Action string    `json:"action"`
	Detail string    `json:"detail,omitempty"`
}

// AddAuditEntry adds to the log. An entry about the server has the repository 0.
func (s *Store) AddAuditEntry(ctx context.Context, repoID int64, entry AuditEntry) error {
	return query.Exec(ctx, s.db, `INSERT INTO audit_log (repository_id, actor, action, detail) VALUES (nullif($1::bigint, 0), $2, $3, $4)`,
		repoID, entry.Actor, entry.Action, entry.Detail)
}

// AuditEntries lists the newest entries about a repository, or with 0, about the server.
func (s *Store) AuditEntries(ctx context.Context, repoID int64, limit int) ([]AuditEntry, error) {
	return query.Scoped(ctx, s.db, pgx.RowToStructByPos[AuditEntry], nil, `
		SELECT logged_at, actor, action, detail FROM audit_log WHERE repository_id = @repo OR @repo::bigint = 0 AND repository_id IS NULL
		ORDER BY seq DESC LIMIT @limit`, pgx.NamedArgs{"repo": repoID, "limit": limit})
}
