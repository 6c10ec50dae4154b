package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/engine/record"
)

// EffortDays is how far back an [Effort] reaches.
const EffortDays = 30

// RepoLine is one line of a list of repositories.
type RepoLine struct {
	ID      int64  `json:"id"`
	Name    string `json:"name"`
	Private bool   `json:"private"`
	// Badge is set when a private repository's badge is public.
	Badge bool `json:"badge"`
	// Score and Summary are nil until the first audit.
	Score   *int     `json:"score"`
	Summary *Summary `json:"summary"`
}

const repoLines = `SELECT id, owner || '/' || name, private, badge, score, summary FROM repositories `

// RepoFilter chooses repositories.
type RepoFilter struct {
	// Search is a part of the full name, and Rule one with an open finding.
	Search, Rule  string
	Offset, Limit int
}

// Repos lists repositories, worst first. Those with no score come last.
func (s *Store) Repos(ctx context.Context, scope Scope, filter RepoFilter) ([]RepoLine, error) {
	where := scope.on("id")
	if filter.Rule != "" {
		where += ` AND EXISTS (SELECT FROM open_rules WHERE repository_id = id AND rule = @rule)`
	}
	return scoped(ctx, s, pgx.RowToStructByPos[RepoLine], scope, repoLines+`
		WHERE `+where+` AND (@search = '' OR strpos(lower(owner || '/' || name), lower(@search)) > 0)
		ORDER BY score, id OFFSET @offset LIMIT @limit`,
		pgx.NamedArgs{"search": filter.Search, "rule": filter.Rule, "offset": filter.Offset, "limit": filter.Limit})
}

// RepoNamed returns the newest repository with a name, or [ErrNotFound].
func (s *Store) RepoNamed(ctx context.Context, scope Scope, owner, name string) (RepoLine, error) {
	named, err := collect(ctx, s, pgx.RowToStructByPos[RepoLine],
		repoLines+`WHERE lower(owner) = lower($1) AND lower(name) = lower($2) ORDER BY added_at DESC`, owner, name)
	for _, repo := range named {
		if scope.Has(repo.ID, repo.Private) {
			return repo, nil
		}
	}
	return first[RepoLine](nil, err)
}

// SetBadge says whether a private repository's badge is public.
func (s *Store) SetBadge(ctx context.Context, repoID int64, public bool) error {
	return s.exec(ctx, `UPDATE repositories SET badge = $2 WHERE id = $1`, repoID, public)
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
func (s *Store) Fleet(ctx context.Context, scope Scope) (Fleet, error) {
	return first(scoped(ctx, s, pgx.RowToStructByPos[Fleet], scope, `
		SELECT count(*), count(summary), count(score), coalesce(floor(avg(score)), 0)::integer FROM repositories WHERE `+scope.on("id"), nil))
}

// Effort adds up the App's runs of the last [EffortDays].
type Effort struct {
	Repairs  int `json:"repairs"`
	Verified int `json:"verified"`
	// SecondsToFix is the mean wait from a failure's event to its verified patch.
	SecondsToFix float64 `json:"seconds_to_fix"`
	Tokens       int     `json:"tokens"`
	Dollars      float64 `json:"dollars"`
	// Merged counts the fixes that were merged in that time.
	Merged int `json:"merged_fixes"`
}

// Effort returns that of a scope.
func (s *Store) Effort(ctx context.Context, scope Scope) (Effort, error) {
	return first(scoped(ctx, s, pgx.RowToStructByPos[Effort], scope, `
		SELECT coalesce(sum(repairs), 0), coalesce(sum(verified), 0), coalesce(sum(fix_seconds) / nullif(sum(verified), 0), 0)::float8,
			coalesce(sum(tokens), 0)::bigint, coalesce(sum(cost), 0)::float8,
			(SELECT count(*) FROM fixes WHERE state = @merged AND changed_at > now() - make_interval(days => @days) AND `+scope.on("repository_id")+`)
		FROM efforts WHERE `+scope.on("repository_id"), pgx.NamedArgs{"merged": FixMerged, "days": EffortDays}))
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
func (s *Store) Recurring(ctx context.Context, scope Scope, limit int) ([]Recurring, error) {
	return scoped(ctx, s, pgx.RowToStructByPos[Recurring], scope, `
		SELECT rule, ('{low,medium,high,critical}'::text[])[greatest(1, max(severity_rank))], bool_or(proved), count(*), sum(findings)
		FROM open_rules WHERE `+scope.on("repository_id")+` GROUP BY rule HAVING count(*) > 1
		ORDER BY count(*) DESC, max(severity_rank) DESC, rule LIMIT @limit`, pgx.NamedArgs{"limit": limit})
}

// Work is a task as lists show it.
type Work struct {
	ID         int64     `json:"-"`
	Key        string    `json:"key"`
	Repository string    `json:"repository"`
	Event      string    `json:"event"`
	Commit     string    `json:"commit"`
	Branch     string    `json:"branch"`
	Pull       int       `json:"pull,omitempty"`
	Created    time.Time `json:"created"`
	// Pending is set while GitHub is owed something, and Refusal says why it took no checks.
	Pending bool   `json:"pending"`
	Refusal string `json:"refusal,omitempty"`
	// Open lists the checks that have no result yet.
	Open []record.Kind `json:"open"`
}

const workLines = `
	SELECT t.id, t.key::text, (SELECT owner || '/' || name FROM repositories WHERE id = t.repository_id), t.event, t.commit_sha,
		coalesce(t.subject->>'branch', ''), coalesce((t.subject->>'pull')::integer, 0), t.created_at, t.pending_since IS NOT NULL, coalesce(t.refusal, ''),
		ARRAY (SELECT kind FROM checks WHERE task_id = t.id AND result IS NULL ORDER BY kind <> 'audit', kind)
	FROM tasks t WHERE `

// Working lists the oldest tasks with an open check, of one kind or of any.
func (s *Store) Working(ctx context.Context, scope Scope, kind record.Kind, limit int) ([]Work, error) {
	return scoped(ctx, s, pgx.RowToStructByPos[Work], scope, workLines+scope.on("t.repository_id")+` AND t.pending_since IS NOT NULL
		AND EXISTS (SELECT FROM checks WHERE task_id = t.id AND result IS NULL AND (@kind = '' OR kind = @kind))
		ORDER BY t.created_at LIMIT @limit`, pgx.NamedArgs{"kind": string(kind), "limit": limit})
}

// WorkByKey returns one task, or [ErrNotFound].
func (s *Store) WorkByKey(ctx context.Context, scope Scope, key string) (Work, error) {
	work, err := first(scoped(ctx, s, pgx.RowToStructByPos[Work], scope,
		workLines+scope.on("t.repository_id")+` AND t.key = @key::text::uuid`, pgx.NamedArgs{"key": key}))
	if Unstorable(err) {
		err = ErrNotFound
	}
	return work, err
}

// WorkOf returns the task of a run that has one.
func (s *Store) WorkOf(ctx context.Context, run RunSummary) (Work, error) {
	return first(collect(ctx, s, pgx.RowToStructByPos[Work], workLines+`t.id = $1`, run.TaskID))
}
