package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Where a run came from.
const (
	FromApp         = "app"
	FromCommandLine = "cli"
)

// SaveRun stores a task's record. With a reuse key, [Store.ReusableRun] can find it.
func (s *Store) SaveRun(ctx context.Context, t *Task, run *record.Run, reuseKey string) error {
	return s.insertRun(ctx, t, run, reuseKey, FromApp)
}

// ErrRunExists means that another repository has a run with that ID.
var ErrRunExists = errors.New("the run's ID is taken")

// SavePublishedRun stores a record from the command line, once however often it is sent.
func (s *Store) SavePublishedRun(ctx context.Context, repoID int64, run *record.Run) error {
	t := &Task{Repo: forge.Repo{ID: repoID}, Commit: run.Commit}
	if run.Plan != nil {
		t.Branch = run.Plan.Branch
	}
	err := s.insertRun(ctx, t, run, "", FromCommandLine)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != uniqueViolation {
		return err
	}
	if _, err = s.RunSummary(ctx, Only(repoID), run.ID); errors.Is(err, ErrNotFound) {
		return ErrRunExists
	}
	return err
}

func (s *Store) insertRun(ctx context.Context, t *Task, run *record.Run, reuseKey, source string) error {
	var score *int
	if scored(run) {
		score = &run.Score.Value
	} else if run.Trust != nil {
		score = &run.Trust.Value
	}
	var outcome *string
	if run.Repair != nil {
		outcome = new(run.Repair.Outcome.String())
	}
	return s.exec(ctx, `
		INSERT INTO runs (id, repository_id, kind, commit_sha, reuse_key, score, findings, outcome, started_at, record,
			task_id, source, status, branch, pull_number, on_base, seconds, tokens, cost, digest, waited)
		VALUES ($1, $2, $3, $4, nullif($5, ''), $6, $7, $8, $9, $10, nullif($11::bigint, 0), $12, $13, $14, $15, $16, $17, $18, $19, $20,
			(SELECT extract(epoch FROM now() - created_at) FROM tasks WHERE id = $11))`,
		run.ID, t.Repo.ID, run.Kind, run.Commit, reuseKey, score, len(run.Findings), outcome, run.Started, run,
		t.ID, source, statusOf(run), t.Branch, t.Pull, run.Commit != t.Commit, max(0, record.Seconds(run.Finished.Sub(run.Started))),
		run.Usage.Tokens(), run.Usage.Dollars, digestOf(run))
}

// Run returns one record, or [ErrNotFound].
func (s *Store) Run(ctx context.Context, id string) (run *record.Run, err error) {
	err = s.db.QueryRow(ctx, `SELECT record FROM runs WHERE id = $1`, id).Scan(&run)
	return run, err
}

// ReusableRun returns the newest record of a commit with a reuse key, or nil.
func (s *Store) ReusableRun(ctx context.Context, repoID int64, commit, reuseKey string) (run *record.Run, err error) {
	err = s.db.QueryRow(ctx, `
		SELECT record FROM runs WHERE repository_id = $1 AND commit_sha = $2 AND reuse_key = $3
		ORDER BY seq DESC LIMIT 1`, repoID, commit, reuseKey).Scan(&run)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return run, err
}

// RunSummary is one line of a list of runs.
type RunSummary struct {
	ID         string      `json:"run_id"`
	Repository string      `json:"repository"`
	Kind       record.Kind `json:"kind"`
	Commit     string      `json:"commit"`
	Started    time.Time   `json:"started"`
	Score      *int        `json:"score,omitempty"`
	Findings   int         `json:"findings"`
	Outcome    *string     `json:"outcome,omitempty"`
	Status     Status      `json:"status"`
	Source     string      `json:"source"`
	Branch     string      `json:"branch,omitempty"`
	Pull       int         `json:"pull,omitempty"`
	// OnBase is set for a run on what a change is compared with.
	OnBase  bool    `json:"on_base,omitempty"`
	Seconds float64 `json:"seconds"`
	RepoID  int64   `json:"-"`
	// TaskID is 0 for a first audit and for a run from the command line.
	TaskID int64 `json:"-"`
}

// RunFilter chooses runs. An empty field chooses all.
type RunFilter struct {
	ID     string
	TaskID int64
	Kind   record.Kind
	Status Status
	Source string
	// Before is the ID of the last run on the page before.
	Before string
	Limit  int
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, scope Scope, filter RunFilter) ([]RunSummary, error) {
	return scoped(ctx, s, pgx.RowToStructByPos[RunSummary], scope, `
		SELECT id, (SELECT owner || '/' || name FROM repositories WHERE id = repository_id), kind, commit_sha, started_at, score,
			findings, outcome, status, source, branch, pull_number, on_base, seconds, repository_id, coalesce(task_id, 0)
		FROM runs WHERE `+scope.on("repository_id")+`
			AND (@id = '' OR id = @id) AND (@task::bigint = 0 OR task_id = @task) AND (@kind = '' OR kind = @kind)
			AND (@status = '' OR status = @status) AND (@source = '' OR source = @source)
			AND (@before = '' OR seq < (SELECT seq FROM runs WHERE id = @before AND `+scope.on("repository_id")+`))
		ORDER BY seq DESC LIMIT @limit`, pgx.NamedArgs{
		"id": filter.ID, "task": filter.TaskID, "kind": string(filter.Kind), "status": string(filter.Status), "source": filter.Source,
		"before": filter.Before, "limit": filter.Limit,
	})
}

// RunSummary returns one run's line, or [ErrNotFound].
func (s *Store) RunSummary(ctx context.Context, scope Scope, id string) (RunSummary, error) {
	if id == "" {
		return RunSummary{}, ErrNotFound
	}
	return first(s.Runs(ctx, scope, RunFilter{ID: id, Limit: 1}))
}
