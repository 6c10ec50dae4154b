package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Where a run came from.
const (
	FromApp         = "app"
	FromCommandLine = "cli"
)

// SaveRun stores a task's record. With a reuse key, [Store.ReusableRun] can find it.
func (s *Store) SaveRun(ctx context.Context, t *task.Task, run *record.Run, reuseKey string) error {
	return s.insertRun(ctx, t, run, reuseKey, FromApp)
}

// ErrRunExists means that another repository has a run with that ID.
var ErrRunExists = errors.New("the run's ID is taken")

// SavePublishedRun stores a record from the command line, once however often it is sent.
func (s *Store) SavePublishedRun(ctx context.Context, repoID int64, run *record.Run) error {
	t := &task.Task{Repo: task.Repo{ID: repoID}, Commit: run.Commit}
	if run.Plan != nil {
		t.Branch = run.Plan.Branch
	}
	err := s.insertRun(ctx, t, run, "", FromCommandLine)
	if !hasCode(err, uniqueViolation) {
		return err
	}
	var owner int64
	if err := s.db.QueryRow(ctx, `SELECT repository_id FROM runs WHERE id = $1`, run.ID).Scan(&owner); err != nil {
		return err
	}
	if owner != repoID {
		return ErrRunExists
	}
	return nil
}

func (s *Store) insertRun(ctx context.Context, t *task.Task, run *record.Run, reuseKey, source string) error {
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
	return query.Exec(ctx, s.db, `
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
