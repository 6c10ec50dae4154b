package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Secret returns the encrypted value under a name, or nil.
func (s *Store) Secret(ctx context.Context, name string) (sealed []byte, err error) {
	err = s.db.QueryRow(ctx, `SELECT sealed FROM secrets WHERE name = $1`, name).Scan(&sealed)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return sealed, err
}

// ChangeSecret replaces a value by what change makes of it, while no other server can.
func (s *Store) ChangeSecret(ctx context.Context, name string, change func(sealed []byte) ([]byte, error)) error {
	return s.Transact(ctx, func(s *Store, _ pgx.Tx) error {
		if err := s.exec(ctx, `LOCK secrets IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		sealed, err := s.Secret(ctx, name)
		if err == nil {
			sealed, err = change(sealed)
		}
		if err != nil {
			return err
		}
		return s.exec(ctx, `INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2`, name, sealed)
	})
}
