package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/engine/record"
)

// FixState says where a verified patch stands.
type FixState string

// The states of a fix.
const (
	FixReady    FixState = "ready"   // to be pushed
	FixWaiting  FixState = "waiting" // for a maintainer's approval
	FixOffered  FixState = "offered" // as a patch, since its code may not be pushed
	FixOpened   FixState = "opened"
	FixRefused  FixState = "refused" // by GitHub, or by a rule
	FixMerged   FixState = "merged"
	FixClosed   FixState = "closed"   // by a person, or as no longer needed
	FixRejected FixState = "rejected" // by a maintainer, before it was pushed
)

// Fix is the verified patch of a repair, a hardening or a solved task.
type Fix struct {
	State FixState
	Patch []byte
	// Run is the ID of the record that verified it.
	Run                    string
	ApprovedBy, RejectedBy string
	Pull                   int
	// Head is the commit that the App pushed. CI is empty until real CI has ended on it.
	Head string
	CI   Status
	// Note tells readers of the check what became of the patch.
	Note string
}

// SaveFix adds or updates a task's fix.
func (s *Store) SaveFix(ctx context.Context, t *Task, fix *Fix) error {
	return s.exec(ctx, `
		INSERT INTO fixes (task_id, repository_id, state, patch, run_id, approved_by, rejected_by, pull_number, head_sha, note)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (task_id) DO UPDATE SET state = $3, approved_by = $6, rejected_by = $7, pull_number = $8, head_sha = $9, note = $10, changed_at = now()`,
		t.ID, t.Repo.ID, fix.State, fix.Patch, fix.Run, fix.ApprovedBy, fix.RejectedBy, fix.Pull, fix.Head, fix.Note)
}

// Fix returns a task's fix, or nil.
func (s *Store) Fix(ctx context.Context, t *Task) (*Fix, error) {
	fixes, err := collect(ctx, s, pgx.RowToAddrOfStructByPos[Fix],
		`SELECT state, patch, run_id, approved_by, rejected_by, pull_number, head_sha, ci, note FROM fixes WHERE task_id = $1`, t.ID)
	if len(fixes) == 0 {
		return nil, err
	}
	return fixes[0], err
}

// Outdate notes that GitHub shows an old state of a task's checks.
func (s *Store) Outdate(ctx context.Context, t *Task) error {
	return s.exec(ctx, `
		WITH stale AS (UPDATE checks SET published = false WHERE task_id = $1)
		UPDATE tasks SET pending_since = now() WHERE id = $1`, t.ID)
}

// Branch is a branch's name, in a repository or in any of its forks.
type Branch struct {
	RepoID int64
	Name   string
}

// TasksWithLiveFix lists the tasks on these branches whose fix is open or waits for approval.
func (s *Store) TasksWithLiveFix(ctx context.Context, branches ...Branch) ([]*Task, error) {
	var repos []int64
	var names []string
	for _, branch := range branches {
		repos, names = append(repos, branch.RepoID), append(names, branch.Name)
	}
	// Every push asks, and most have none. Planning the join costs more than this does.
	ids, err := collect(ctx, s, pgx.RowTo[int64], `SELECT task_id FROM fixes WHERE repository_id = ANY ($1) AND state IN ('opened', 'waiting')`, repos)
	if len(ids) == 0 {
		return nil, err
	}
	return s.tasks(ctx, `t.id = ANY ($3) AND (t.repository_id, t.subject->>'branch') IN (SELECT * FROM unnest($1::bigint[], $2::text[]))`, repos, names, ids)
}

// TasksWithFixIn lists the tasks whose fix became a pull request.
func (s *Store) TasksWithFixIn(ctx context.Context, repoID int64, pull int) ([]*Task, error) {
	return s.tasks(ctx, `t.id IN (SELECT task_id FROM fixes WHERE repository_id = $1 AND pull_number = $2)`, repoID, pull)
}

// SaveFixCI notes how a workflow ended on a commit, if that is a fix for its failure.
// For a fix of anything else, every workflow counts, and a failure stays.
func (s *Store) SaveFixCI(ctx context.Context, repoID int64, commit, workflow string, passed bool) error {
	return s.exec(ctx, `
		UPDATE fixes SET ci = $4 FROM tasks t WHERE t.id = task_id AND fixes.repository_id = $1 AND head_sha = $2
			AND coalesce(t.subject->'failure'->>'workflow' = $3, ci <> $5)`, repoID, commit, workflow, passedIf(passed), Failed)
}

// FixesToday counts the pull requests that failures in a lane have led to in the last 24 hours.
func (s *Store) FixesToday(ctx context.Context, t *Task) (count int, err error) {
	err = s.db.QueryRow(ctx, `
		SELECT count(DISTINCT pull_number) FROM fixes f JOIN tasks t ON t.id = task_id
		WHERE f.repository_id = $1 AND t.lane = $2 AND t.event = $3 AND pull_number <> 0 AND f.created_at > now() - interval '1 day'`,
		t.Repo.ID, t.Lane(), WorkflowRun).Scan(&count)
	return count, err
}

// Rejected lists the patches that a repository's maintainers last rejected.
func (s *Store) Rejected(ctx context.Context, repoID int64) ([]string, error) {
	return collect(ctx, s, func(row pgx.CollectableRow) (string, error) {
		patch, err := pgx.RowTo[[]byte](row)
		return string(patch), err
	}, `SELECT patch FROM fixes WHERE repository_id = $1 AND state = $2 ORDER BY task_id DESC LIMIT 200`, repoID, FixRejected)
}

// PastRepairs returns the fix cache and the history of flakes for a task, oldest first. What
// a pull request's code wrote is kept from the default branch, and a fork's from all but itself.
func (s *Store) PastRepairs(ctx context.Context, t *Task) ([]*record.Run, error) {
	const limit = 40
	runs, err := collect(ctx, s, pgx.RowTo[*record.Run], `
		SELECT record FROM runs r JOIN tasks t ON t.id = r.task_id
		WHERE r.repository_id = $1 AND r.outcome IN ('verified', 'flaky')
			AND (t.lane IN ($2, $3) OR $2 <> $3 AND (t.subject->'failure'->>'head_repo_id')::bigint = $1)
		ORDER BY r.seq DESC LIMIT $4`, t.Repo.ID, t.Lane(), BranchLane(t.Repo.DefaultBranch), limit)
	if err != nil {
		return nil, err
	}
	rejected, err := s.Rejected(ctx, t.Repo.ID)
	runs = slices.DeleteFunc(runs, func(run *record.Run) bool { return slices.Contains(rejected, run.Repair.Patch) })
	for _, run := range runs {
		run.Events, run.Search, run.Jobs = nil, nil, nil
	}
	slices.Reverse(runs)
	return runs, err
}
