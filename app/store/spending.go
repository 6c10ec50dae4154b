package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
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

// Reserve sets a part of what is left of an installation's day aside for a task, until [Store.Release] or for a time at most.
// share gets what is neither spent nor set aside. That may be negative.
func (s *Store) Reserve(ctx context.Context, t *task.Task, daily config.Allowance, life time.Duration, share func(free config.Allowance) config.Allowance) (reserved config.Allowance, err error) {
	installation := t.Repo.InstallationID
	err = s.Transact(ctx, func(s *Store, _ pgx.Tx) error {
		// A statement of its own, so that the sums below see the last holder's reservation.
		if err := query.Exec(ctx, s.db, `SELECT FROM installations WHERE id = $1 FOR NO KEY UPDATE`, installation); err != nil {
			return err
		}
		var held config.Allowance
		if err := s.db.QueryRow(ctx, `
			SELECT coalesce(sum(tokens), 0)::bigint, coalesce(sum(dollars), 0) FROM reservations
			WHERE installation_id = $1 AND task_id <> $2 AND expires_at > now()`, installation, t.ID).Scan(&held.Tokens, &held.Dollars); err != nil {
			return err
		}
		spent, err := s.SpentToday(ctx, installation)
		if err != nil {
			return err
		}
		reserved = share(config.Allowance{Tokens: daily.Tokens - spent.Tokens - held.Tokens, Dollars: daily.Dollars - spent.Dollars - held.Dollars})
		return query.Exec(ctx, s.db, `
			INSERT INTO reservations VALUES ($1, $2, $3, $4, now() + $5::interval)
			ON CONFLICT (task_id) DO UPDATE SET tokens = $3, dollars = $4, expires_at = excluded.expires_at`,
			t.ID, installation, reserved.Tokens, reserved.Dollars, life)
	})
	return reserved, err
}

// Release ends a task's reservation. What it spent must have been counted.
func (s *Store) Release(ctx context.Context, t *task.Task) error {
	return query.Exec(ctx, s.db, `DELETE FROM reservations WHERE task_id = $1`, t.ID)
}
