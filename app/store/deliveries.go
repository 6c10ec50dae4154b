package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

// Delivery is a webhook.
type Delivery struct {
	GUID, Event, Action string
	InstallationID      int64
	// Repo is the one that it is about, if any.
	Repo task.Repo
}

// Standing says what to do with a delivery.
type Standing struct {
	// IsNew is false for one that was seen before, and for one whose installation has been removed.
	IsNew bool
	// RepoWasRemoved is set when the App has left its repository.
	RepoWasRemoved bool
}

// AddDelivery records a delivery.
func (s *Store) AddDelivery(ctx context.Context, d Delivery) (standing Standing, err error) {
	err = s.db.QueryRow(ctx, `
		WITH added AS (INSERT INTO deliveries (guid, event, action) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING guid)
		SELECT EXISTS (SELECT FROM added) AND NOT EXISTS (SELECT FROM uninstalled WHERE installation_id = $4),
			EXISTS (SELECT FROM removed_repositories WHERE installation_id = $4 AND repository_id = $5)`,
		d.GUID, d.Event, d.Action, d.InstallationID, d.Repo.ID).Scan(&standing.IsNew, &standing.RepoWasRemoved)
	return standing, err
}

// Unseen returns those of the GUIDs that no recorded delivery has.
func (s *Store) Unseen(ctx context.Context, guids []string) ([]string, error) {
	return query.Rows(ctx, s.db, pgx.RowTo[string], `SELECT unnest($1::text[]) EXCEPT SELECT guid FROM deliveries WHERE guid = ANY ($1)`, guids)
}

// Reconciled returns the time up to which GitHub's list of deliveries has been read. At
// first that is when the database was made, since nothing earlier was meant for it.
func (s *Store) Reconciled(ctx context.Context) (upTo time.Time, err error) {
	err = s.db.QueryRow(ctx, `SELECT up_to FROM reconciled`).Scan(&upTo)
	return upTo, err
}

// SaveReconciled moves that time on.
func (s *Store) SaveReconciled(ctx context.Context, upTo time.Time) error {
	return query.Exec(ctx, s.db, `UPDATE reconciled SET up_to = greatest(up_to, $1)`, upTo)
}

// ForgetOldDeliveries drops deliveries that are too old to be sent again. That
// is 3 days on github.com and 7 on Enterprise Server.
func (s *Store) ForgetOldDeliveries(ctx context.Context) error {
	return query.Exec(ctx, s.db, `
		WITH removed AS (DELETE FROM uninstalled WHERE removed_at < now() - interval '8 days'),
			left_repositories AS (DELETE FROM removed_repositories WHERE removed_at < now() - interval '8 days')
		DELETE FROM deliveries WHERE received_at < now() - interval '8 days'`)
}
