package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

const trendPoints = 20

// BranchReport is what is known of a repository's default branch.
type BranchReport struct {
	Commit string    `json:"commit,omitempty"`
	Time   time.Time `json:"time"`
	// Score is nil where there is nothing to score, and Note then says why.
	Score *record.Score `json:"score,omitempty"`
	Note  string        `json:"note,omitempty"`
	// AuditRun and AttackRun are the records behind it. The attack may be of an earlier commit.
	AuditRun  string           `json:"audit_run_id,omitempty"`
	AttackRun string           `json:"attack_run_id,omitempty"`
	Findings  []record.Finding `json:"findings,omitempty"`
	Skipped   []record.Skipped `json:"skipped,omitempty"`
	// Carried are earlier findings that the latest audit could not judge. They keep their alerts open.
	Carried []record.Finding `json:"carried,omitempty"`
	// JobsNotRun were not green in the sandbox, and so were not attacked.
	JobsNotRun []record.Job     `json:"jobs_not_run,omitempty"`
	Fitness    []record.Fitness `json:"fitness,omitempty"`
}

// Basis says what a score rests on. Only scores with one basis are compared.
type Basis string

// The bases.
const (
	FullBasis    Basis = "full"
	StaticBasis  Basis = "static"
	PartialBasis Basis = "partial" // cut short, or with a file unread
)

// Basis says what the report's score rests on. The report must have a score.
func (r *BranchReport) Basis() Basis {
	switch {
	case r.Score.Partial || len(r.Skipped) > 0:
		return PartialBasis
	case r.Score.StaticOnly:
		return StaticBasis
	}
	return FullBasis
}

// Summary is the part of a report that lists show.
type Summary struct {
	Time  time.Time `json:"time"`
	Basis Basis     `json:"basis,omitempty"`
	Note  string    `json:"note,omitempty"`
	// Trend holds the newest scores with this basis, oldest first.
	Trend    []int                   `json:"trend,omitempty"`
	Findings map[record.Severity]int `json:"findings,omitempty"`
}

// BranchReport returns the report on a repository's default branch, or nil if it has none yet.
func (s *Store) BranchReport(ctx context.Context, repoID int64) (report *BranchReport, err error) {
	err = s.db.QueryRow(ctx, `SELECT standing FROM standings WHERE repository_id = $1`, repoID).Scan(&report)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return report, err
}

// SaveBranchReport replaces the report on a repository's default branch, unless a later task has set it.
func (s *Store) SaveBranchReport(ctx context.Context, t *task.Task, report *BranchReport) error {
	return s.Transact(ctx, func(s *Store, _ pgx.Tx) error {
		if newest, err := query.Changed(ctx, s.db, `
			INSERT INTO standings (repository_id, task_id, standing) SELECT id, $2, $3 FROM repositories WHERE id = $1
			ON CONFLICT (repository_id) DO UPDATE SET task_id = $2, standing = $3 WHERE standings.task_id <= $2`, t.Repo.ID, t.ID, report); !newest {
			return err
		}
		summary := Summary{Time: report.Time, Note: report.Note, Findings: map[record.Severity]int{}}
		for _, f := range report.Findings {
			summary.Findings[f.Severity]++
		}
		var score *int
		if report.Score != nil {
			var err error
			if summary.Trend, err = s.addScore(ctx, t, report); err != nil {
				return err
			}
			score, summary.Basis = &report.Score.Value, report.Basis()
		}
		if err := query.Exec(ctx, s.db, `UPDATE repositories SET score = $2, summary = $3 WHERE id = $1`, t.Repo.ID, score, summary); err != nil {
			return err
		}
		return s.saveOpenRules(ctx, t.Repo.ID, report.Findings)
	})
}

// addScore returns the trend that ends in the new score.
func (s *Store) addScore(ctx context.Context, t *task.Task, report *BranchReport) ([]int, error) {
	scoredRun := report.AuditRun
	if !report.Score.StaticOnly {
		scoredRun = cmp.Or(report.AttackRun, scoredRun)
	}
	if err := query.Exec(ctx, s.db, `
		INSERT INTO scores (repository_id, task_id, run_id, commit_sha, scored_at, value, basis) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (repository_id, task_id) DO UPDATE SET run_id = $3, commit_sha = $4, scored_at = $5, value = $6, basis = $7`,
		t.Repo.ID, t.ID, scoredRun, report.Commit, report.Time, report.Score.Value, report.Basis()); err != nil {
		return nil, err
	}
	if report.Basis() == PartialBasis {
		return nil, nil
	}
	trend, err := query.Rows(ctx, s.db, pgx.RowTo[int],
		`SELECT value FROM scores WHERE repository_id = $1 AND basis = $2 ORDER BY task_id DESC LIMIT $3`, t.Repo.ID, report.Basis(), trendPoints)
	slices.Reverse(trend)
	return trend, err
}

func (s *Store) saveOpenRules(ctx context.Context, repoID int64, findings []record.Finding) error {
	var rules []string
	var ranks []int
	var proved []bool
	for _, f := range findings {
		rules, ranks, proved = append(rules, f.Rule), append(ranks, f.Severity.Rank()), append(proved, f.Evidence == record.Proved)
	}
	if err := query.Exec(ctx, s.db, `DELETE FROM open_rules WHERE repository_id = $1`, repoID); err != nil {
		return err
	}
	return query.Exec(ctx, s.db, `
		INSERT INTO open_rules (repository_id, rule, severity_rank, proved, findings)
		SELECT $1, rule, max(rank), bool_or(proved), count(*) FROM unnest($2::text[], $3::integer[], $4::boolean[]) AS f (rule, rank, proved)
		GROUP BY rule`, repoID, rules, ranks, proved)
}
