package auth

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/internal/query"
)

// Secret returns the encrypted value under a name, or nil.
func (s *Store) Secret(ctx context.Context, name string) ([]byte, error) {
	return readSecret(ctx, s.db, name)
}

func readSecret(ctx context.Context, db query.DB, name string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed FROM secrets WHERE name = $1`, name).Scan(&sealed)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return sealed, err
}

// ChangeSecret replaces a value by what change makes of it, while no other server can.
func (s *Store) ChangeSecret(ctx context.Context, name string, change func(sealed []byte) ([]byte, error)) error {
	return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		if err := query.Exec(ctx, tx, `LOCK secrets IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		sealed, err := readSecret(ctx, tx, name)
		if err == nil {
			sealed, err = change(sealed)
		}
		if err != nil {
			return err
		}
		return query.Exec(ctx, tx, `INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2`, name, sealed)
	})
}
