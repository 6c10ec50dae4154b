package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
)

// hashed is how a link, a cookie or a token is stored.
func hashed(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// NewSetupLink returns the secret of a link that works once.
func (s *Store) NewSetupLink(ctx context.Context, life time.Duration) (string, error) {
	secret := rand.Text()
	return secret, query.Exec(ctx, s.db, `INSERT INTO setup_links VALUES ($1, now() + $2::interval)`, hashed(secret), life)
}

// UseSetupLink reports whether a link is good, and spends it.
func (s *Store) UseSetupLink(ctx context.Context, secret string) (bool, error) {
	return query.Changed(ctx, s.db, `DELETE FROM setup_links WHERE hash = $1 AND expires_at > now()`, hashed(secret))
}

// SessionKind says what a session's holder proved.
type SessionKind string

// The kinds of session.
const (
	SetupSession    SessionKind = "setup"    // had a set-up link
	PersonSession   SessionKind = "person"   // signed in with GitHub
	OperatorSession SessionKind = "operator" // had the operator token
)

// Access lists the repositories that GitHub lets a person read, in order, and the person's role in each.
type Access struct {
	Repos []int64
	Roles []byte
}

// Session is who a cookie belongs to.
type Session struct {
	Kind   SessionKind
	UserID int64
	Login  string
	// Sealed is the token that it began with, encrypted.
	Sealed []byte
	Access
	// Stale is set when GitHub must be asked again, and AsOf is the database's time when that was found.
	Stale bool
	AsOf  time.Time
	// Operator is set for a person who ran the set-up.
	Operator bool
}

// NewSession returns the cookie of a session whose access is not yet known.
func (s *Store) NewSession(ctx context.Context, session Session, life time.Duration) (string, error) {
	cookie := rand.Text()
	return cookie, query.Exec(ctx, s.db, `
		INSERT INTO sessions (hash, kind, user_id, login, sealed, checked_at, expires_at) VALUES ($1, $2, $3, $4, $5, '-infinity', now() + $6::interval)`,
		hashed(cookie), session.Kind, session.UserID, session.Login, session.Sealed, life)
}

// Session returns a cookie's session, or [store.ErrNotFound]. Its access is stale when it is
// older than maxAge, or than the newest repository.
func (s *Store) Session(ctx context.Context, cookie string, maxAge time.Duration) (Session, error) {
	return query.First(query.Rows(ctx, s.db, pgx.RowToStructByPos[Session], `
		SELECT kind, user_id, login, sealed, repositories, roles,
			checked_at < greatest(now() - $2::interval, (SELECT max(added_at) FROM repositories)), now(),
			EXISTS (SELECT FROM operators WHERE user_id = s.user_id)
		FROM sessions s WHERE hash = $1 AND expires_at > now()`, hashed(cookie), maxAge))
}

// SaveAccess stores what GitHub said at a time.
func (s *Store) SaveAccess(ctx context.Context, cookie string, access Access, asOf time.Time) error {
	return query.Exec(ctx, s.db, `UPDATE sessions SET repositories = $2, roles = $3, checked_at = $4 WHERE hash = $1`,
		hashed(cookie), access.Repos, access.Roles, asOf)
}

// EndSession makes a cookie worthless.
func (s *Store) EndSession(ctx context.Context, cookie string) error {
	return query.Exec(ctx, s.db, `DELETE FROM sessions WHERE hash = $1`, hashed(cookie))
}

// EndSessions signs everyone out.
func (s *Store) EndSessions(ctx context.Context) error {
	return query.Exec(ctx, s.db, `DELETE FROM sessions`)
}

// AddOperator makes a person an operator, which ends every set-up link and session.
func (s *Store) AddOperator(ctx context.Context, userID int64, login string) error {
	return query.Exec(ctx, s.db, `
		WITH links AS (DELETE FROM setup_links), ended AS (DELETE FROM sessions WHERE kind = $3)
		INSERT INTO operators VALUES ($1, $2) ON CONFLICT (user_id) DO UPDATE SET login = $2`, userID, login, SetupSession)
}

// Operators lists the logins of those who ran the set-up.
func (s *Store) Operators(ctx context.Context) ([]string, error) {
	return query.Rows(ctx, s.db, pgx.RowTo[string], `SELECT login FROM operators ORDER BY login`)
}
