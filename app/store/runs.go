package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/engine/record"
)

// SaveRun stores a record. With a reuse key, [Store.ReusableRun] can find it.
func (s *Store) SaveRun(ctx context.Context, repoID int64, run *record.Run, reuseKey string) error {
	var score *int
	if run.Score != nil {
		score = &run.Score.Value
	}
	var outcome *string
	if run.Repair != nil {
		outcome = new(run.Repair.Outcome.String())
	}
	return s.exec(ctx, `
		INSERT INTO runs (id, repository_id, kind, commit_sha, reuse_key, score, findings, outcome, started_at, record)
		VALUES ($1, $2, $3, $4, nullif($5, ''), $6, $7, $8, $9, $10)`,
		run.ID, repoID, run.Kind, run.Commit, reuseKey, score, len(run.Findings), outcome, run.Started, run)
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
}

// RunFilter chooses runs.
type RunFilter struct {
	// Private lets in the runs of private repositories.
	Private bool
	// Before is the ID of the last run on the page before, if any.
	Before string
	Limit  int
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, filter RunFilter) ([]RunSummary, error) {
	return collect(ctx, s, pgx.RowToStructByPos[RunSummary], `
		SELECT runs.id, r.owner || '/' || r.name, kind, commit_sha, started_at, score, findings, outcome
		FROM runs JOIN repositories r ON r.id = repository_id
		WHERE ($1 OR NOT r.private) AND ($2 = '' OR seq < (SELECT seq FROM runs WHERE id = $2))
		ORDER BY seq DESC LIMIT $3`, filter.Private, filter.Before, filter.Limit)
}
