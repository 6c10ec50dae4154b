package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// RepoLine is one line of a list of repositories.
type RepoLine struct {
	ID      int64  `json:"id"`
	Name    string `json:"name"`
	Private bool   `json:"private"`
	// Badge is set when a private repository's badge is public.
	Badge bool `json:"badge"`
	// Score and Summary are nil until the first audit.
	Score   *int           `json:"score"`
	Summary *store.Summary `json:"summary"`
}

const repoLines = `SELECT id, owner || '/' || name, private, badge, score, summary FROM repositories `

// RepoFilter chooses repositories.
type RepoFilter struct {
	// Search is a part of the full name, and Rule one with an open finding.
	Search, Rule  string
	Offset, Limit int
}

// Repos lists repositories, worst first. Those with no score come last.
func (s *Store) Repos(ctx context.Context, scope store.Scope, filter RepoFilter) ([]RepoLine, error) {
	where := scope.On("id")
	if filter.Rule != "" {
		where += ` AND EXISTS (SELECT FROM open_rules WHERE repository_id = id AND rule = @rule)`
	}
	return query.Scoped(ctx, s.db, pgx.RowToStructByPos[RepoLine], scope.Repos, repoLines+`
		WHERE `+where+` AND (@search = '' OR strpos(lower(owner || '/' || name), lower(@search)) > 0)
		ORDER BY score, id OFFSET @offset LIMIT @limit`,
		pgx.NamedArgs{"search": filter.Search, "rule": filter.Rule, "offset": filter.Offset, "limit": filter.Limit})
}

// RepoNamed returns the newest repository with a name, or [store.ErrNotFound].
func (s *Store) RepoNamed(ctx context.Context, scope store.Scope, owner, name string) (RepoLine, error) {
	named, err := query.Rows(ctx, s.db, pgx.RowToStructByPos[RepoLine],
		repoLines+`WHERE lower(owner) = lower($1) AND lower(name) = lower($2) ORDER BY added_at DESC`, owner, name)
	for _, repo := range named {
		if scope.Has(repo.ID, repo.Private) {
			return repo, nil
		}
	}
	return query.First[RepoLine](nil, err)
}

// SetBadge says whether a private repository's badge is public.
func (s *Store) SetBadge(ctx context.Context, repoID int64, public bool) error {
	return query.Exec(ctx, s.db, `UPDATE repositories SET badge = $2 WHERE id = $1`, repoID, public)
}

// Fleet counts repositories.
type Fleet struct {
	Repositories int `json:"repositories"`
	Audited      int `json:"audited"`
	Scored       int `json:"scored"`
	// Mean is the mean score, and 0 while none is scored.
	Mean int `json:"mean_score"`
}

// Fleet counts the repositories of a scope.
func (s *Store) Fleet(ctx context.Context, scope store.Scope) (Fleet, error) {
	return query.First(query.Scoped(ctx, s.db, pgx.RowToStructByPos[Fleet], scope.Repos, `
		SELECT count(*), count(summary), count(score), coalesce(floor(avg(score)), 0)::integer FROM repositories WHERE `+scope.On("id"), nil))
}

// Totals add up the App's runs of the last [store.TotalsDays].
type Totals struct {
	Repairs  int `json:"repairs"`
	Verified int `json:"verified"`
	// SecondsToFix is the mean wait from a failure's event to its verified patch.
	SecondsToFix float64 `json:"seconds_to_fix"`
	Tokens       int     `json:"tokens"`
	Dollars      float64 `json:"dollars"`
	// Merged counts the fixes that were merged in that time.
	Merged int `json:"merged_fixes"`
}

// Totals adds up the runs of a scope.
func (s *Store) Totals(ctx context.Context, scope store.Scope) (Totals, error) {
	return query.First(query.Scoped(ctx, s.db, pgx.RowToStructByPos[Totals], scope.Repos, `
		SELECT coalesce(sum(repairs), 0), coalesce(sum(verified), 0), coalesce(sum(fix_seconds) / nullif(sum(verified), 0), 0)::float8,
			coalesce(sum(tokens), 0)::bigint, coalesce(sum(cost), 0)::float8,
			(SELECT count(*) FROM fixes WHERE state = @merged AND changed_at > now() - make_interval(days => @days) AND `+scope.On("repository_id")+`)
		FROM efforts WHERE `+scope.On("repository_id"), pgx.NamedArgs{"merged": task.FixMerged, "days": store.TotalsDays}))
}

// Recurring is a rule with open findings in several repositories.
type Recurring struct {
	Rule         string          `json:"rule"`
	Severity     record.Severity `json:"severity"`
	Proved       bool            `json:"proved"`
	Repositories int             `json:"repositories"`
	Findings     int             `json:"findings"`
}

// Recurring lists the most widespread first.
func (s *Store) Recurring(ctx context.Context, scope store.Scope, limit int) ([]Recurring, error) {
	return query.Scoped(ctx, s.db, pgx.RowToStructByPos[Recurring], scope.Repos, `
		SELECT rule, ('{low,medium,high,critical}'::text[])[greatest(1, max(severity_rank))], bool_or(proved), count(*), sum(findings)
		FROM open_rules WHERE `+scope.On("repository_id")+` GROUP BY rule HAVING count(*) > 1
		ORDER BY count(*) DESC, max(severity_rank) DESC, rule LIMIT @limit`, pgx.NamedArgs{"limit": limit})
}

// ScorePoint is a default branch's score at one time.
type ScorePoint struct {
	Run    string      `json:"run_id"`
	Commit string      `json:"commit"`
	Time   time.Time   `json:"time"`
	Value  int         `json:"value"`
	Basis  store.Basis `json:"basis"`
}

// Scores returns a default branch's newest scores, oldest first.
func (s *Store) Scores(ctx context.Context, repoID int64, limit int) ([]ScorePoint, error) {
	points, err := query.Rows(ctx, s.db, pgx.RowToStructByPos[ScorePoint],
		`SELECT run_id, commit_sha, scored_at, value, basis FROM scores WHERE repository_id = $1 ORDER BY task_id DESC LIMIT $2`, repoID, limit)
	slices.Reverse(points)
	return points, err
}
