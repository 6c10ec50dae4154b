package store

import (
	"context"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/config"
)

const today = `(now() AT TIME ZONE 'UTC')::date`

// Spend counts a use of models against an installation's day.
func (s *Store) Spend(ctx context.Context, installationID int64, spent config.Allowance) error {
	return query.Exec(ctx, s.db, `
		INSERT INTO spending (installation_id, day, tokens, dollars) SELECT id, `+today+`, $2, $3 FROM installations WHERE id = $1
		ON CONFLICT (installation_id, day) DO UPDATE SET tokens = spending.tokens + $2, dollars = spending.dollars + $3`,
		installationID, spent.Tokens, spent.Dollars)
}

// SpentToday returns what models have cost an installation since midnight, UTC.
func (s *Store) SpentToday(ctx context.Context, installationID int64) (spent config.Allowance, err error) {
	err = s.db.QueryRow(ctx, `SELECT coalesce(sum(tokens), 0)::bigint, coalesce(sum(dollars), 0) FROM spending WHERE installation_id = $1 AND day = `+today,
		installationID).Scan(&spent.Tokens, &spent.Dollars)
	return spent, err
}
