package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The events that ask for a task.
const (
	PullRequest = "pull_request"
	MergeGroup  = "merge_group"
	Push        = "push"
	WorkflowRun = "workflow_run"
	// Harden is a press of that button on an attack's check.
	Harden = "harden"
	// Comment is a maintainer's command, unless it repeats a failed run's task.
	Comment = "issue_comment"
)

// Task is the work that one event asked for on one commit: an audit and an
// attack, a repair, a hardening, or a task from the settings.
type Task struct {
	ID int64
	// Key names the task to GitHub. Unlike ID, it is not reused by a new database.
	Key      string
	Repo     forge.Repo
	Delivery string
	Event    string
	Commit   string
	Subject
	// Superseded is set once the task's work is no longer wanted.
	Superseded bool
	// Announced is set once its checks may exist on GitHub.
	Announced bool
}

// Subject says what a task's commit is.
type Subject struct {
	Branch string `json:"branch"`
	// Pull is the pull request that the commit heads, or that a merge group adds.
	Pull       int    `json:"pull,omitempty"`
	BaseBranch string `json:"base_branch,omitempty"`
	// Before is where the branch was before the push, or a merge group's parent.
	Before string `json:"before,omitempty"`
	// Rerun is set when a person asked for the task again.
	Rerun   bool       `json:"rerun,omitempty"`
	Failure *FailedRun `json:"failure,omitempty"`
	// Scheduled is set when no push asked for the default branch to be judged.
	Scheduled bool `json:"scheduled,omitempty"`
	// Author opened the pull request, and Fork says that its branch is in another repository.
	Author string `json:"author,omitempty"`
	Fork   bool   `json:"fork,omitempty"`
	Draft  bool   `json:"draft,omitempty"`
	// Command is the comment that asked for the task, if one did.
	Command *Command `json:"command,omitempty"`
	// ApprovedBy is the maintainer who let an outsider's commit run.
	ApprovedBy string     `json:"approved_by,omitempty"`
	Hardening  *Hardening `json:"hardening,omitempty"`
}

// Command is a maintainer's comment on an issue or a pull request.
type Command struct {
	By      string `json:"by"`
	Issue   int    `json:"issue"`
	Comment int64  `json:"comment"`
	// Task names what to solve. It is empty for "/pipeproof fix".
	Task string `json:"task,omitempty"`
}

// Solves reports whether a comment asked for a task from the settings.
func (t *Task) Solves() bool { return t.Command != nil && t.Command.Task != "" }

// Hardening says which findings a person asked to have mended.
type Hardening struct {
	// Attack is the ID of the run that proved them, on Event.
	Attack string `json:"attack"`
	Event  string `json:"event"`
	// Findings are fingerprints.
	Findings []string `json:"findings"`
	AskedBy  string   `json:"asked_by"`
}

// FailedRun is a failed workflow run.
type FailedRun struct {
	RunID    int64  `json:"run_id"`
	Attempt  int    `json:"attempt"`
	Workflow string `json:"workflow"`
	Event    string `json:"event"`
	// HeadOwner and HeadRepoID say where the branch is, which may be a fork.
	HeadOwner  string `json:"head_owner"`
	HeadRepoID int64  `json:"head_repo_id"`
	Dependabot bool   `json:"dependabot,omitempty"`
}

// BranchLane names the lane of a branch.
func BranchLane(branch string) string { return "branch/" + branch }

// PullLane names the lane of a pull request.
func PullLane(number int) string { return fmt.Sprint("pull/", number) }

// Lane names the pull request or branch in which newer work replaces older.
func (t *Task) Lane() string {
	switch {
	case t.Pull != 0 && t.Event != MergeGroup:
		return PullLane(t.Pull)
	case t.Failure != nil && t.Failure.HeadRepoID != t.Repo.ID:
		// A fork's branch may share its name with one of the repository's own.
		return fmt.Sprint("fork/", t.Failure.HeadRepoID, "/", t.Branch)
	}
	return BranchLane(t.Branch)
}

// Kinds lists the task's checks.
func (t *Task) Kinds() []record.Kind {
	if t.Solves() {
		return []record.Kind{record.KindSolve}
	}
	switch t.Event {
	case WorkflowRun, Comment:
		return []record.Kind{record.KindRepair}
	case Harden:
		return []record.Kind{record.KindHarden}
	case Siege:
		return []record.Kind{record.KindSiege}
	}
	return []record.Kind{record.KindAudit, record.KindAttack}
}

// once is equal for tasks of which only the first is wanted.
func (t *Task) once() *string {
	switch {
	case t.Rerun || t.ApprovedBy != "":
		return nil
	case t.Command != nil:
		return new(record.Fingerprint(fmt.Sprint(t.Command.Comment), cmp.Or(t.Failure, &FailedRun{}).Workflow))
	case t.Hardening != nil:
		return new(record.Fingerprint(t.Lane(), t.Hardening.Attack))
	}
	return nil
}

// ClaimFailure reports false if another task in the lane has the same failure. A workflow that
// runs on both push and pull_request fails twice for one commit.
func (s *Store) ClaimFailure(ctx context.Context, t *Task) (bool, error) {
	if t.Rerun || t.ApprovedBy != "" || t.Command != nil {
		return true, nil
	}
	err := s.exec(ctx, `UPDATE tasks SET once = $2 WHERE id = $1`, t.ID, record.Fingerprint(t.Commit, t.Lane(), t.Failure.Workflow, fmt.Sprint(t.Failure.Attempt)))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == uniqueViolation {
		return false, nil
	}
	return err == nil, err
}

// AddTasks stores tasks with their checks, and returns the IDs of those that were added.
// A hardening or a command that was asked for before is not.
func (s *Store) AddTasks(ctx context.Context, tasks ...*Task) ([]int64, error) {
	rows := make([]map[string]any, len(tasks))
	for i, t := range tasks {
		rows[i] = map[string]any{
			"repository_id": t.Repo.ID, "delivery": t.Delivery, "event": t.Event, "lane": t.Lane(), "commit_sha": t.Commit,
			"subject": t.Subject, "once": t.once(), "kinds": t.Kinds(),
		}
	}
	return collect(ctx, s, pgx.RowTo[int64], `
		WITH wanted AS MATERIALIZED (
			SELECT gen_random_uuid() AS key, * FROM jsonb_to_recordset($1)
				AS (repository_id bigint, delivery text, event text, lane text, commit_sha text, subject jsonb, once text, kinds text[])),
		added AS (
			INSERT INTO tasks (key, repository_id, delivery, event, lane, commit_sha, subject, once)
			SELECT key, repository_id, delivery, event, lane, commit_sha, subject, once FROM wanted ON CONFLICT DO NOTHING RETURNING id, key),
		checked AS (INSERT INTO checks (task_id, kind) SELECT id, unnest(kinds) FROM added JOIN wanted USING (key))
		SELECT id FROM added`, rows)
}

// SaveSubject stores what has been learned about a task's commit.
func (s *Store) SaveSubject(ctx context.Context, t *Task) error {
	return s.exec(ctx, `UPDATE tasks SET subject = $2, lane = $3 WHERE id = $1`, t.ID, t.Subject, t.Lane())
}

func (s *Store) tasks(ctx context.Context, where string, args ...any) ([]*Task, error) {
	return collect(ctx, s, func(row pgx.CollectableRow) (*Task, error) {
		var t Task
		return &t, row.Scan(&t.ID, &t.Key, &t.Delivery, &t.Event, &t.Commit, &t.Subject, &t.Superseded, &t.Announced,
			&t.Repo.ID, &t.Repo.InstallationID, &t.Repo.Owner, &t.Repo.Name, &t.Repo.Private, &t.Repo.DefaultBranch)
	}, `
		SELECT t.id, t.key::text, t.delivery, t.event, t.commit_sha, t.subject, t.superseded, t.announced,
			r.id, r.installation_id, r.owner, r.name, r.private, r.default_branch
		FROM tasks t JOIN repositories r ON r.id = t.repository_id WHERE `+where+` ORDER BY t.id DESC`, args...)
}

// Task returns one task, or [ErrNotFound].
func (s *Store) Task(ctx context.Context, id int64) (*Task, error) {
	tasks, err := s.tasks(ctx, `t.id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 {
		return nil, ErrNotFound
	}
	return tasks[0], nil
}

// TasksAt lists a repository's tasks on any of the commits, newest first.
func (s *Store) TasksAt(ctx context.Context, repoID int64, commits ...string) ([]*Task, error) {
	return s.tasks(ctx, `t.repository_id = $1 AND t.commit_sha = ANY ($2)`, repoID, commits)
}

const unfinished = `t.pending_since IS NOT NULL AND EXISTS (SELECT FROM checks WHERE task_id = t.id AND result IS NULL)`

// UnfinishedInLane lists a lane's tasks that have a check without a result.
func (s *Store) UnfinishedInLane(ctx context.Context, repoID int64, lane string) ([]*Task, error) {
	return s.tasks(ctx, `t.repository_id = $1 AND t.lane = $2 AND `+unfinished, repoID, lane)
}

// UnfinishedInInstallation lists an installation's tasks that have a check without a result.
func (s *Store) UnfinishedInInstallation(ctx context.Context, id int64) ([]*Task, error) {
	return s.tasks(ctx, `r.installation_id = $1 AND `+unfinished, id)
}

// Supersede marks a task's work as no longer wanted.
func (s *Store) Supersede(ctx context.Context, t *Task) error {
	return s.exec(ctx, `UPDATE tasks SET superseded = true WHERE id = $1`, t.ID)
}

// Announce notes that a task's checks are about to be created.
func (s *Store) Announce(ctx context.Context, t *Task) error {
	return s.exec(ctx, `UPDATE tasks SET announced = true WHERE id = $1`, t.ID)
}

// Settle notes that GitHub is owed nothing more for a task. refusal says why
// its checks could not be published, if they could not.
func (s *Store) Settle(ctx context.Context, t *Task, refusal string) error {
	return s.exec(ctx, `UPDATE tasks SET pending_since = NULL, refusal = nullif($2, '') WHERE id = $1`, t.ID, refusal)
}

// ReviveRefused makes pending again the recent tasks of an installation whose
// checks GitHub refused, and returns their IDs.
func (s *Store) ReviveRefused(ctx context.Context, installationID int64) ([]int64, error) {
	return collect(ctx, s, pgx.RowTo[int64], `
		UPDATE tasks t SET pending_since = now(), refusal = NULL FROM repositories r
		WHERE r.id = t.repository_id AND r.installation_id = $1
			AND t.refusal IS NOT NULL AND t.created_at > now() - interval '3 days'
		RETURNING t.id`, installationID)
}

// Pending counts the tasks for which GitHub is still owed something.
func (s *Store) Pending(ctx context.Context) (count int, err error) {
	err = s.db.QueryRow(ctx, `SELECT count(*) FROM tasks WHERE pending_since IS NOT NULL`).Scan(&count)
	return count, err
}

// liveJobs selects River's jobs that will still run. Each has its task in its arguments.
const liveJobs = `FROM river_job WHERE state IN ('available', 'pending', 'retryable', 'running', 'scheduled')`

// LiveJobs lists a task's jobs that are running or waiting to.
func (s *Store) LiveJobs(ctx context.Context, t *Task) ([]int64, error) {
	return collect(ctx, s, pgx.RowTo[int64], `SELECT id `+liveJobs+` AND args @> jsonb_build_object('task_id', $1::bigint)`, t.ID)
}

// Orphans lists the pending tasks that no job is left to finish.
func (s *Store) Orphans(ctx context.Context) ([]*Task, error) {
	return s.tasks(ctx, `t.pending_since IS NOT NULL AND NOT EXISTS (SELECT `+liveJobs+` AND args @> jsonb_build_object('task_id', t.id))`)
}

// GiveUp settles the tasks that have been pending for longer than patience,
// although all their checks have results.
func (s *Store) GiveUp(ctx context.Context, patience time.Duration) error {
	return s.exec(ctx, `
		UPDATE tasks t SET pending_since = NULL, refusal = 'GitHub could not be reached'
		WHERE pending_since < now() - $1::interval AND NOT (`+unfinished+`)`, patience)
}
