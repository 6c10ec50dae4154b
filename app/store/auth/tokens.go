package auth

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
)

// APIToken lets a program read one repository and publish runs to it.
type APIToken struct {
	ID        int64
	Name      string
	CreatedBy string
	Created   time.Time
	Used      *time.Time
}

// NewAPIToken returns a secret that cannot be read again. It returns [store.ErrNotFound] if the repository has a token of that name.
func (s *Store) NewAPIToken(ctx context.Context, repoID int64, name, by string) (string, error) {
	secret := "ppt_" + rand.Text()
	var id int64
	return secret, s.db.QueryRow(ctx, `
		INSERT INTO api_tokens (hash, repository_id, name, created_by) SELECT $1, $2, $3, $4
		WHERE NOT EXISTS (SELECT FROM api_tokens WHERE repository_id = $2 AND name = $3) RETURNING id`, hashed(secret), repoID, name, by).Scan(&id)
}

// APITokens lists a repository's tokens.
func (s *Store) APITokens(ctx context.Context, repoID int64) ([]APIToken, error) {
	return query.Rows(ctx, s.db, pgx.RowToStructByPos[APIToken],
		`SELECT id, name, created_by, created_at, used_at FROM api_tokens WHERE repository_id = $1 ORDER BY id`, repoID)
}

// RevokeAPIToken returns the token's name, or [store.ErrNotFound].
func (s *Store) RevokeAPIToken(ctx context.Context, repoID, id int64) (name string, err error) {
	err = s.db.QueryRow(ctx, `DELETE FROM api_tokens WHERE repository_id = $1 AND id = $2 RETURNING name`, repoID, id).Scan(&name)
	return name, err
}

// TokenRepo is the one repository that an API token is for.
type TokenRepo struct {
	ID int64
	// Name is owner/name.
	Name string
}

// UseAPIToken returns the repository of a token, or [store.ErrNotFound].
func (s *Store) UseAPIToken(ctx context.Context, secret string) (TokenRepo, error) {
	return query.First(query.Rows(ctx, s.db, pgx.RowToStructByPos[TokenRepo], `
		WITH used AS (UPDATE api_tokens SET used_at = now() WHERE hash = $1 RETURNING repository_id)
		SELECT id, owner || '/' || name FROM repositories WHERE id IN (SELECT repository_id FROM used)`, hashed(secret)))
}
