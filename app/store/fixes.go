package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// SaveFix adds or updates a task's fix.
func (s *Store) SaveFix(ctx context.Context, t *task.Task, fix *task.Fix) error {
	return query.Exec(ctx, s.db, `
		INSERT INTO fixes (task_id, repository_id, state, patch, run_id, approved_by, rejected_by, pull_number, head_sha, note)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (task_id) DO UPDATE SET state = $3, approved_by = $6, rejected_by = $7, pull_number = $8, head_sha = $9, note = $10, changed_at = now()`,
		t.ID, t.Repo.ID, fix.State, fix.Patch, fix.Run, fix.ApprovedBy, fix.RejectedBy, fix.Pull, fix.Head, fix.Note)
}

// Fix returns a task's fix, or nil.
func (s *Store) Fix(ctx context.Context, t *task.Task) (*task.Fix, error) {
	fixes, err := query.Rows(ctx, s.db, pgx.RowToAddrOfStructByPos[task.Fix],
		`SELECT state, patch, run_id, approved_by, rejected_by, pull_number, head_sha, note FROM fixes WHERE task_id = $1`, t.ID)
	if len(fixes) == 0 {
		return nil, err
	}
	return fixes[0], err
}

// MarkUnpublished notes that GitHub shows an old state of a task's checks.
func (s *Store) MarkUnpublished(ctx context.Context, t *task.Task) error {
	return query.Exec(ctx, s.db, `
		WITH stale AS (UPDATE checks SET published = false WHERE task_id = $1)
		UPDATE tasks SET pending_since = now() WHERE id = $1`, t.ID)
}

// TasksWithLiveFix lists the tasks whose fix is open or waits for approval, on
// the branch of that name in a repository or in any of its forks.
func (s *Store) TasksWithLiveFix(ctx context.Context, repoID int64, branch string) ([]*task.Task, error) {
	// Every push asks, and most repositories have no live fix. This finds that out without planning a join.
	ids, err := query.Rows(ctx, s.db, pgx.RowTo[int64], `SELECT task_id FROM fixes WHERE repository_id = $1 AND state IN ('opened', 'waiting')`, repoID)
	if len(ids) == 0 {
		return nil, err
	}
	return s.tasks(ctx, `t.id = ANY ($1) AND t.subject->>'branch' = $2`, ids, branch)
}

// TasksWithFixIn lists the tasks whose fix became a pull request.
func (s *Store) TasksWithFixIn(ctx context.Context, repoID int64, pull int) ([]*task.Task, error) {
	return s.tasks(ctx, `t.id IN (SELECT task_id FROM fixes WHERE repository_id = $1 AND pull_number = $2)`, repoID, pull)
}

// SaveFixCI notes how a workflow ended on a fix's commit. For the fix of a failed run, only
// that run's workflow counts. For any other fix, every workflow counts and one failure is final.
func (s *Store) SaveFixCI(ctx context.Context, repoID int64, commit, workflow string, status Status) error {
	return query.Exec(ctx, s.db, `
		UPDATE fixes SET ci = $4 FROM tasks t WHERE t.id = task_id AND fixes.repository_id = $1 AND head_sha = $2
			AND coalesce(t.subject->'failure'->>'workflow' = $3, ci <> $5)`, repoID, commit, workflow, status, Failed)
}

// FixesToday counts the pull requests that failures in a lane have led to in the last 24 hours.
func (s *Store) FixesToday(ctx context.Context, t *task.Task) (count int, err error) {
	err = s.db.QueryRow(ctx, `
		SELECT count(DISTINCT pull_number) FROM fixes f JOIN tasks t ON t.id = task_id
		WHERE f.repository_id = $1 AND t.lane = $2 AND t.kind = $3 AND pull_number <> 0 AND f.created_at > now() - interval '1 day'`,
		t.Repo.ID, t.Lane(), task.Repair).Scan(&count)
	return count, err
}

// RejectedPatches lists the patches that a repository's maintainers last rejected.
func (s *Store) RejectedPatches(ctx context.Context, repoID int64) ([]string, error) {
	return query.Rows(ctx, s.db, func(row pgx.CollectableRow) (string, error) {
		patch, err := pgx.RowTo[[]byte](row)
		return string(patch), err
	}, `SELECT patch FROM fixes WHERE repository_id = $1 AND state = $2 ORDER BY task_id DESC LIMIT 200`, repoID, task.FixRejected)
}

// PastRepairs returns the fix cache and the history of flakes for a task, oldest first. The
// default branch sees only its own repairs, and a fork's repairs are seen only by that fork's lane.
func (s *Store) PastRepairs(ctx context.Context, t *task.Task) ([]*record.Run, error) {
	const limit = 40
	runs, err := query.Rows(ctx, s.db, pgx.RowTo[*record.Run], `
		SELECT record FROM runs r JOIN tasks t ON t.id = r.task_id
		WHERE r.repository_id = $1 AND r.outcome IN ('verified', 'flaky')
			AND (t.lane IN ($2, $3) OR $2 <> $3 AND (t.subject->'failure'->>'head_repo_id')::bigint = $1)
		ORDER BY r.seq DESC LIMIT $4`, t.Repo.ID, t.Lane(), task.BranchLane(t.Repo.DefaultBranch), limit)
	if err != nil {
		return nil, err
	}
	rejected, err := s.RejectedPatches(ctx, t.Repo.ID)
	runs = slices.DeleteFunc(runs, func(run *record.Run) bool { return slices.Contains(rejected, run.Repair.Patch) })
	for _, run := range runs {
		run.Events, run.Search, run.Jobs = nil, nil, nil
	}
	slices.Reverse(runs)
	return runs, err
}
