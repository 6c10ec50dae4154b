package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Conclusion is how a check run ends, in GitHub's words.
type Conclusion string

// The conclusions. A required check passes with Success, Neutral and Skipped.
const (
	Success        Conclusion = "success"
	Failure        Conclusion = "failure"
	Neutral        Conclusion = "neutral"
	Skipped        Conclusion = "skipped"
	Cancelled      Conclusion = "cancelled"
	ActionRequired Conclusion = "action_required"
)

// Check is one check run of a task.
type Check struct {
	Kind record.Kind
	// GitHubID is 0 until the check run has been created.
	GitHubID int64
	// Result is nil until the work is done.
	Result *Result
	// Published is set once GitHub has the result.
	Published bool
	// Progress is what to show until there is a result, if anything.
	Progress string
}

// Result is what a piece of work found, ready to publish.
type Result struct {
	Conclusion Conclusion `json:"conclusion"`
	Title      string     `json:"title"`
	Summary    string     `json:"summary"`
	// Run and BaseRun are the IDs of the records behind it, if any.
	Run         string           `json:"run,omitempty"`
	BaseRun     string           `json:"base_run,omitempty"`
	Annotations []record.Finding `json:"annotations,omitempty"`
	// Suggestions are findings whose fixes lie on lines that the change touched.
	Suggestions []record.Finding `json:"suggestions,omitempty"`
	// Comment is the repository's comment setting, and TouchesCI says whether
	// the change edits a pipeline file.
	Comment   string `json:"comment,omitempty"`
	TouchesCI bool   `json:"touches_ci,omitempty"`
	// Button identifies the check's button, if it has one.
	Button string `json:"button,omitempty"`
}

// Checks are a task's checks, the audit first.
type Checks []*Check

// Result returns the result of one kind of check, or nil.
func (checks Checks) Result(kind record.Kind) *Result {
	for _, check := range checks {
		if check.Kind == kind {
			return check.Result
		}
	}
	return nil
}

// Offer reports whether one of the checks has a button.
func (checks Checks) Offer(button string) bool {
	return slices.ContainsFunc(checks, func(check *Check) bool { return check.Result != nil && check.Result.Button == button })
}

// Checks returns a task's checks.
func (s *Store) Checks(ctx context.Context, t *Task) (Checks, error) {
	return collect(ctx, s, pgx.RowToAddrOfStructByPos[Check],
		`SELECT kind, github_id, result, published, progress FROM checks WHERE task_id = $1 ORDER BY kind <> 'audit'`, t.ID)
}

// Conclude gives a check its result, and reports false if it already has one.
func (s *Store) Conclude(ctx context.Context, t *Task, kind record.Kind, result Result) (bool, error) {
	return s.changed(ctx, `UPDATE checks SET result = $3 WHERE task_id = $1 AND kind = $2 AND result IS NULL`, t.ID, kind, result)
}

// SaveProgress notes how far a check's work is, and reports false if it has ended.
func (s *Store) SaveProgress(ctx context.Context, t *Task, kind record.Kind, progress string) (bool, error) {
	return s.changed(ctx, `UPDATE checks SET progress = $3 WHERE task_id = $1 AND kind = $2 AND result IS NULL`, t.ID, kind, progress)
}

// SavePublished stores what GitHub has of a check.
func (s *Store) SavePublished(ctx context.Context, t *Task, check *Check) error {
	return s.exec(ctx, `UPDATE checks SET github_id = $3, published = $4 WHERE task_id = $1 AND kind = $2`,
		t.ID, check.Kind, check.GitHubID, check.Published)
}

// Reply is what was last sent for a comment, a review or a SARIF upload.
type Reply struct {
	GitHubID int64
	Digest   string
}

// Reply returns the reply under a key, or the zero value.
func (s *Store) Reply(ctx context.Context, repoID int64, key string) (reply Reply, err error) {
	err = s.db.QueryRow(ctx, `SELECT github_id, digest FROM replies WHERE repository_id = $1 AND key = $2`, repoID, key).Scan(&reply.GitHubID, &reply.Digest)
	if errors.Is(err, pgx.ErrNoRows) {
		return Reply{}, nil
	}
	return reply, err
}

// SaveReply stores the reply under a key.
func (s *Store) SaveReply(ctx context.Context, repoID int64, key string, reply Reply) error {
	return s.exec(ctx, `
		INSERT INTO replies (repository_id, key, github_id, digest) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repository_id, key) DO UPDATE SET github_id = $3, digest = $4, saved_at = now()`, repoID, key, reply.GitHubID, reply.Digest)
}
