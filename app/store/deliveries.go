package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Delivery is a webhook.
type Delivery struct {
	GUID, Event, Action string
	InstallationID      int64
}

// AddDeliveries records deliveries, and returns the GUIDs of those to act on: not
// one that was seen before, nor one whose installation has been removed.
func (s *Store) AddDeliveries(ctx context.Context, deliveries []Delivery) ([]string, error) {
	var guids, events, actions []string
	var installations []int64
	for _, d := range deliveries {
		guids, events, actions, installations = append(guids, d.GUID), append(events, d.Event), append(actions, d.Action), append(installations, d.InstallationID)
	}
	return collect(ctx, s, pgx.RowTo[string], `
		WITH added AS (
			INSERT INTO deliveries (guid, event, action) SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) ON CONFLICT DO NOTHING RETURNING guid)
		SELECT guid FROM added WHERE NOT EXISTS (SELECT FROM uninstalled WHERE installation_id = ($4::bigint[])[array_position($1, guid)])`,
		guids, events, actions, installations)
}

// Unseen returns those of the GUIDs that no recorded delivery has.
func (s *Store) Unseen(ctx context.Context, guids []string) ([]string, error) {
	return collect(ctx, s, pgx.RowTo[string], `SELECT unnest($1::text[]) EXCEPT SELECT guid FROM deliveries WHERE guid = ANY ($1)`, guids)
}

// Reconciled returns the time up to which GitHub's list of deliveries has been read. At
// first that is when the database was made, since nothing earlier was meant for it.
func (s *Store) Reconciled(ctx context.Context) (upTo time.Time, err error) {
	err = s.db.QueryRow(ctx, `SELECT coalesce((SELECT up_to FROM reconciled), (SELECT min(applied_at) FROM pipeproof_migrations))`).Scan(&upTo)
	return upTo, err
}

// SaveReconciled moves that time on.
func (s *Store) SaveReconciled(ctx context.Context, upTo time.Time) error {
	return s.exec(ctx, `INSERT INTO reconciled (up_to) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET up_to = greatest(reconciled.up_to, $1)`, upTo)
}

// ForgetOldDeliveries drops deliveries that are too old to be sent again. That
// is 3 days on github.com and 7 on Enterprise Server.
func (s *Store) ForgetOldDeliveries(ctx context.Context) error {
	return s.exec(ctx, `
		WITH removed AS (DELETE FROM uninstalled WHERE removed_at < now() - interval '8 days')
		DELETE FROM deliveries WHERE received_at < now() - interval '8 days'`)
}
