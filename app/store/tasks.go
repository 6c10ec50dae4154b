package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// ClaimFailure reports false if another task in the lane has the same failure. A workflow that
// runs on both push and pull_request fails twice for one commit.
func (s *Store) ClaimFailure(ctx context.Context, t *task.Task) (bool, error) {
	key := record.Fingerprint(t.Commit, string(t.Lane()), t.Failure.Workflow, fmt.Sprint(t.Failure.Attempt))
	// A nightly run may fail on the same commit each day, and for a new reason.
	if event := t.Failure.Event; event != task.Push && event != task.PullRequest {
		key = record.Fingerprint(key, fmt.Sprint(t.Failure.RunID))
	}
	err := query.Exec(ctx, s.db, `UPDATE tasks SET once = $2 WHERE id = $1`, t.ID, key)
	if hasCode(err, uniqueViolation) {
		return false, nil
	}
	return err == nil, err
}

// AddTask stores a task with its checks, and returns its ID. It returns 0, and
// stores nothing, if an earlier task has the same [task.Task.OnceKey].
func (s *Store) AddTask(ctx context.Context, t *task.Task) (id int64, err error) {
	var checks []string
	for _, check := range t.Kind.Traits().Checks {
		checks = append(checks, string(check.Kind))
	}
	if len(checks) == 0 {
		return 0, fmt.Errorf("%q is not a kind of task", t.Kind)
	}
	err = s.db.QueryRow(ctx, `
		WITH added AS (
			INSERT INTO tasks (repository_id, kind, delivery, event, lane, commit_sha, subject, once)
			VALUES ($1, $2, $3, $4, $5, $6, $7, nullif($8, '')) ON CONFLICT DO NOTHING RETURNING id),
		checked AS (INSERT INTO checks (task_id, kind) SELECT id, unnest($9::text[]) FROM added)
		SELECT id FROM added`,
		t.Repo.ID, t.Kind, t.Delivery, t.Event, t.Lane(), t.Commit, t.Subject, t.OnceKey(), checks).Scan(&id)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return id, err
}

// SaveSubject stores what has been learned about a task's commit.
func (s *Store) SaveSubject(ctx context.Context, t *task.Task) error {
	return query.Exec(ctx, s.db, `UPDATE tasks SET subject = $2, lane = $3 WHERE id = $1`, t.ID, t.Subject, t.Lane())
}

func (s *Store) tasks(ctx context.Context, where string, args ...any) ([]*task.Task, error) {
	return query.Rows(ctx, s.db, func(row pgx.CollectableRow) (*task.Task, error) {
		var t task.Task
		return &t, row.Scan(&t.ID, &t.Key, &t.Kind, &t.Delivery, &t.Event, &t.Commit, &t.Subject, &t.Superseded, &t.Announced,
			&t.Repo.ID, &t.Repo.InstallationID, &t.Repo.Owner, &t.Repo.Name, &t.Repo.Private, &t.Repo.DefaultBranch)
	}, `
		SELECT t.id, t.key::text, t.kind, t.delivery, t.event, t.commit_sha, t.subject, t.superseded, t.announced,
			r.id, r.installation_id, r.owner, r.name, r.private, r.default_branch
		FROM tasks t JOIN repositories r ON r.id = t.repository_id WHERE `+where+` ORDER BY t.id DESC`, args...)
}

// Task returns one task, or [ErrNotFound].
func (s *Store) Task(ctx context.Context, id int64) (*task.Task, error) {
	return query.First(s.tasks(ctx, `t.id = $1`, id))
}

// TasksAt lists a repository's tasks on any of the commits, newest first.
func (s *Store) TasksAt(ctx context.Context, repoID int64, commits ...string) ([]*task.Task, error) {
	return s.tasks(ctx, `t.repository_id = $1 AND t.commit_sha = ANY ($2)`, repoID, commits)
}

const unfinished = `t.pending_since IS NOT NULL AND EXISTS (SELECT FROM checks WHERE task_id = t.id AND result IS NULL)`

// UnfinishedInLane lists a lane's tasks that have a check without a result.
func (s *Store) UnfinishedInLane(ctx context.Context, repoID int64, lane task.Lane) ([]*task.Task, error) {
	return s.tasks(ctx, `t.repository_id = $1 AND t.lane = $2 AND `+unfinished, repoID, lane)
}

// UnfinishedInInstallation lists an installation's tasks that have a check without a result.
func (s *Store) UnfinishedInInstallation(ctx context.Context, id int64) ([]*task.Task, error) {
	return s.tasks(ctx, `r.installation_id = $1 AND `+unfinished, id)
}

// Supersede marks a task's work as no longer wanted.
func (s *Store) Supersede(ctx context.Context, t *task.Task) error {
	return query.Exec(ctx, s.db, `UPDATE tasks SET superseded = true WHERE id = $1`, t.ID)
}

// Announce notes that a task's checks are about to be created.
func (s *Store) Announce(ctx context.Context, t *task.Task) error {
	return query.Exec(ctx, s.db, `UPDATE tasks SET announced = true WHERE id = $1`, t.ID)
}

// Settle notes that a task has nothing left to publish. refusal says why
// GitHub did not take its checks, or is empty.
func (s *Store) Settle(ctx context.Context, t *task.Task, refusal string) error {
	return query.Exec(ctx, s.db, `UPDATE tasks SET pending_since = NULL, refusal = nullif($2, '') WHERE id = $1`, t.ID, refusal)
}

// ReviveRefused makes pending again the recent tasks of an installation whose
// checks GitHub refused, and returns their IDs.
func (s *Store) ReviveRefused(ctx context.Context, installationID int64) ([]int64, error) {
	return query.Rows(ctx, s.db, pgx.RowTo[int64], `
		UPDATE tasks t SET pending_since = now(), refusal = NULL FROM repositories r
		WHERE r.id = t.repository_id AND r.installation_id = $1
			AND t.refusal IS NOT NULL AND t.created_at > now() - interval '3 days'
		RETURNING t.id`, installationID)
}

// Pending counts the tasks that still have something to publish.
func (s *Store) Pending(ctx context.Context) (count int, err error) {
	err = s.db.QueryRow(ctx, `SELECT count(*) FROM tasks WHERE pending_since IS NOT NULL`).Scan(&count)
	return count, err
}

// GiveUp settles the tasks that have been pending for longer than limit,
// although all their checks have results.
func (s *Store) GiveUp(ctx context.Context, limit time.Duration) error {
	return query.Exec(ctx, s.db, `
		UPDATE tasks t SET pending_since = NULL, refusal = 'GitHub could not be reached'
		WHERE pending_since < now() - $1::interval AND NOT (`+unfinished+`)`, limit)
}

// Overdue lists the tasks that have had a check without a result for longer than limit.
func (s *Store) Overdue(ctx context.Context, limit time.Duration) ([]*task.Task, error) {
	return s.tasks(ctx, `t.pending_since < now() - $1::interval AND `+unfinished, limit)
}
