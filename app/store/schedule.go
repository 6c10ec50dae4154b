package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

// attackedToday selects the tasks that count against the daily cap of installation i.
const attackedToday = `FROM tasks t JOIN repositories owned ON owned.id = t.repository_id
	WHERE owned.installation_id = i.id AND t.attacked_at > now() - interval '24 hours'`

// ClaimSandbox counts a task against its installation's daily cap for tasks of its kind,
// once however often it is tried. It reports false if the cap is used up.
func (s *Store) ClaimSandbox(ctx context.Context, t *task.Task, dailyCap int) (claimed bool, err error) {
	err = s.Transact(ctx, func(s *Store, _ pgx.Tx) error {
		// A statement of its own, so that the count below sees the last holder's claim.
		if err := query.Exec(ctx, s.db, `SELECT FROM installations WHERE id = $1 FOR NO KEY UPDATE`, t.Repo.InstallationID); err != nil {
			return err
		}
		claimed, err = query.Changed(ctx, s.db, `
			UPDATE tasks own SET attacked_at = coalesce(own.attacked_at, now()) FROM installations i
			WHERE own.id = $1 AND i.id = $2 AND (own.attacked_at IS NOT NULL OR (SELECT count(*) `+attackedToday+` AND t.kind = own.kind) < $3)`,
			t.ID, t.Repo.InstallationID, dailyCap)
		return err
	})
	return claimed, err
}

// ScheduleAttack says how long until a repository's default branch is due for an attack.
func (s *Store) ScheduleAttack(ctx context.Context, repoID int64, wait time.Duration) error {
	return query.Exec(ctx, s.db, `UPDATE repositories SET attack_due = now() + $2::interval WHERE id = $1`, repoID, wait)
}

// TakeDueRepos returns the longest overdue repository of each installation that
// has room for a scheduled attack, and makes it due again after retry. An
// installation runs one at a time, and they leave half of its daily cap to changes.
func (s *Store) TakeDueRepos(ctx context.Context, dailyCap int, retry time.Duration) ([]task.Repo, error) {
	return query.Rows(ctx, s.db, pgx.RowToStructByPos[task.Repo], `
		WITH due AS (
			SELECT (SELECT id FROM repositories WHERE installation_id = i.id AND attack_due <= now() ORDER BY attack_due, id LIMIT 1) AS id
			FROM installations i
			WHERE NOT suspended
				AND (SELECT count(*) < $1 AND 2 * count(*) FILTER (WHERE t.subject ? 'scheduled') < $1 `+attackedToday+` AND t.kind = 'audit')
				AND NOT EXISTS (
					SELECT FROM tasks t JOIN repositories owned ON owned.id = t.repository_id
					WHERE owned.installation_id = i.id AND t.subject ? 'scheduled' AND `+unfinished+`))
		UPDATE repositories r SET attack_due = now() + $2::interval FROM due WHERE r.id = due.id AND r.attack_due <= now()
		RETURNING r.id, r.installation_id, r.owner, r.name, r.private, r.default_branch`, dailyCap, retry)
}
