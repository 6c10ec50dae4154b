package store

import (
	"context"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

// Installation is the App on one account.
type Installation struct {
	ID        int64
	Account   string
	Suspended bool
}

// SaveInstallation adds or updates an installation.
func (s *Store) SaveInstallation(ctx context.Context, i Installation) error {
	return query.Exec(ctx, s.db, `
		INSERT INTO installations (id, account, suspended) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET account = $2, suspended = $3`, i.ID, i.Account, i.Suspended)
}

// DeleteInstallation deletes an installation, everything about its repositories, and their jobs.
func (s *Store) DeleteInstallation(ctx context.Context, id int64) error {
	if err := s.deleteJobsOf(ctx, id); err != nil {
		return err
	}
	return query.Exec(ctx, s.db, `
		WITH mark AS (INSERT INTO uninstalled (installation_id) VALUES ($1) ON CONFLICT DO NOTHING)
		DELETE FROM installations WHERE id = $1`, id)
}

// SaveRepo adds or updates a repository, and adds its installation if need be.
// An empty default branch keeps the one that is known. An unchanged row is not
// locked, so that events for one repository do not wait for each other. An event
// may be late, so only [Store.MakePublic] makes a private repository public.
func (s *Store) SaveRepo(ctx context.Context, r task.Repo) error {
	return query.Exec(ctx, s.db, `
		WITH installation AS (INSERT INTO installations (id, account) VALUES ($2, $3) ON CONFLICT DO NOTHING)
		INSERT INTO repositories (id, installation_id, owner, name, private, default_branch)
		SELECT $1::bigint, $2::bigint, $3::text, $4::text, $5::boolean, $6::text
		EXCEPT SELECT id, installation_id, owner, name, private, default_branch FROM repositories WHERE id = $1
		ON CONFLICT (id) DO UPDATE SET installation_id = $2, owner = $3, name = $4, private = repositories.private OR $5,
			default_branch = coalesce(nullif($6, ''), repositories.default_branch)`,
		r.ID, r.InstallationID, r.Owner, r.Name, r.Private, r.DefaultBranch)
}

// MakePublic notes that a repository has been made public.
func (s *Store) MakePublic(ctx context.Context, id int64) error {
	return query.Exec(ctx, s.db, `UPDATE repositories SET private = false WHERE id = $1`, id)
}

// DeleteRepo deletes everything about a repository, unless it has since moved
// to another installation.
func (s *Store) DeleteRepo(ctx context.Context, r task.Repo) error {
	return query.Exec(ctx, s.db, `DELETE FROM repositories WHERE id = $1 AND installation_id = $2`, r.ID, r.InstallationID)
}

// HasRepo reports whether the App is installed on a repository.
func (s *Store) HasRepo(ctx context.Context, id int64) (has bool, err error) {
	err = s.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM repositories WHERE id = $1)`, id).Scan(&has)
	return has, err
}
