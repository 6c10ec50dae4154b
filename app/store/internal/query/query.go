// Package query runs statements for the packages of the store.
package query

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// DB is a pool of connections, or one transaction.
type DB interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Exec runs a statement.
func Exec(ctx context.Context, db DB, sql string, args ...any) error {
	_, err := db.Exec(ctx, sql, args...)
	return err
}

// Changed runs a statement and reports whether it touched a row.
func Changed(ctx context.Context, db DB, sql string, args ...any) (bool, error) {
	tag, err := db.Exec(ctx, sql, args...)
	return tag.RowsAffected() > 0, err
}

// Rows returns all the rows of a query.
func Rows[T any](ctx context.Context, db DB, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// Scoped is [Rows] with a list of repositories as the argument @scope. It plans the query anew
// each time, since the best plan for two repositories is the worst for two thousand.
func Scoped[T any](ctx context.Context, db DB, scan pgx.RowToFunc[T], repoIDs []int64, sql string, args pgx.NamedArgs) ([]T, error) {
	if args == nil {
		args = pgx.NamedArgs{}
	}
	args["scope"] = repoIDs
	return Rows(ctx, db, scan, sql, pgx.QueryExecModeCacheDescribe, args)
}

// First returns a list's first row, or [pgx.ErrNoRows].
func First[T any](rows []T, err error) (row T, _ error) {
	if err != nil {
		return row, err
	}
	if len(rows) == 0 {
		return row, pgx.ErrNoRows
	}
	return rows[0], nil
}
