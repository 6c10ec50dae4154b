package store

import (
	"context"

	"github.com/jackc/pgx/v5"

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

// AddRepos adds or updates many repositories of one installation at once, and makes each due for an attack.
// It returns the IDs of those that had been removed.
func (s *Store) AddRepos(ctx context.Context, installationID int64, owner string, repos []task.Repo) (returned []int64, err error) {
	var names, branches []string
	var private []bool
	for _, r := range repos {
		names, branches, private = append(names, r.Name), append(branches, r.DefaultBranch), append(private, r.Private)
	}
	return query.Rows(ctx, s.db, pgx.RowTo[int64], `
		WITH installation AS (INSERT INTO installations (id, account) VALUES ($1, $2) ON CONFLICT DO NOTHING),
		added AS (
			INSERT INTO repositories (id, installation_id, owner, name, private, default_branch, attack_due)
			SELECT DISTINCT ON (id) id, $1, $2, name, private, branch, now()
			FROM unnest($3::bigint[], $4::text[], $5::boolean[], $6::text[]) AS listed (id, name, private, branch)
			ON CONFLICT (id) DO UPDATE SET installation_id = $1, owner = $2, name = excluded.name, attack_due = now(),
				private = repositories.private OR excluded.private,
				default_branch = coalesce(nullif(excluded.default_branch, ''), repositories.default_branch))
		DELETE FROM removed_repositories WHERE installation_id = $1 AND repository_id = ANY ($3) RETURNING repository_id`,
		installationID, owner, task.IDs(repos), names, private, branches)
}

// DeleteRepos deletes everything about some repositories, except those that have since moved
// to another installation. It notes them as removed from this one.
func (s *Store) DeleteRepos(ctx context.Context, installationID int64, ids []int64) error {
	return query.Exec(ctx, s.db, `
		WITH mark AS (INSERT INTO removed_repositories SELECT unnest($2::bigint[]), $1 ON CONFLICT DO NOTHING)
		DELETE FROM repositories WHERE installation_id = $1 AND id = ANY ($2)`, installationID, ids)
}

// ReposOf lists an installation's repositories.
func (s *Store) ReposOf(ctx context.Context, installationID int64) ([]task.Repo, error) {
	return query.Rows(ctx, s.db, pgx.RowToStructByPos[task.Repo],
		`SELECT id, installation_id, owner, name, private, default_branch FROM repositories WHERE installation_id = $1 ORDER BY id`, installationID)
}

// HasRepo reports whether the App is installed on a repository.
func (s *Store) HasRepo(ctx context.Context, id int64) (has bool, err error) {
	err = s.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM repositories WHERE id = $1)`, id).Scan(&has)
	return has, err
}
