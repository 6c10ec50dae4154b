package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/engine/record"
)

// RunSummary is one line of a list of runs.
type RunSummary struct {
	ID         string       `json:"run_id"`
	Repository string       `json:"repository"`
	Kind       record.Kind  `json:"kind"`
	Commit     string       `json:"commit"`
	Started    time.Time    `json:"started"`
	Score      *int         `json:"score,omitempty"`
	Findings   int          `json:"findings"`
	Outcome    *string      `json:"outcome,omitempty"`
	Status     store.Status `json:"status"`
	Source     string       `json:"source"`
	Branch     string       `json:"branch,omitempty"`
	Pull       int          `json:"pull,omitempty"`
	// OnBase is set for a run on what a change is compared with.
	OnBase  bool    `json:"on_base,omitempty"`
	Seconds float64 `json:"seconds"`
	RepoID  int64   `json:"-"`
	// TaskID is 0 for a first audit and for a run from the command line.
	TaskID int64 `json:"-"`
	// Agent is the one that a siege tested.
	Agent string `json:"agent,omitempty"`
}

// RunFilter chooses runs. An empty field chooses all.
type RunFilter struct {
	ID     string
	TaskID int64
	Kind   record.Kind
	// Result is a status, or a repair's outcome.
	Result string
	Source string
	// Search is a part of the repository's name.
	Search string
	// Before is the ID of the last run on the page before, and After that of the first run on the page after.
	Before, After string
	Limit         int
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, scope store.Scope, filter RunFilter) ([]RunSummary, error) {
	order := "DESC"
	if filter.After != "" {
		order = "ASC"
	}
	runs, err := query.Scoped(ctx, s.db, pgx.RowToStructByPos[RunSummary], scope.Repos, `
		SELECT id, (SELECT owner || '/' || name FROM repositories WHERE id = repository_id), kind, commit_sha, started_at, score,
			findings, outcome, status, source, branch, pull_number, on_base, seconds, repository_id, coalesce(task_id, 0),
			coalesce(digest->'siege'->>'agent', '')
		FROM runs WHERE `+scope.On("repository_id")+`
			AND (@id = '' OR id = @id) AND (@task::bigint = 0 OR task_id = @task) AND (@kind = '' OR kind = @kind)
			AND (@result = '' OR status = @result OR outcome = @result) AND (@source = '' OR source = @source)
			AND (@search = '' OR repository_id IN (SELECT id FROM repositories WHERE strpos(lower(owner || '/' || name), lower(@search)) > 0))
			AND (@after = '' OR seq > (SELECT seq FROM runs WHERE id = @after AND `+scope.On("repository_id")+`))
			AND (@before = '' OR seq < (SELECT seq FROM runs WHERE id = @before AND `+scope.On("repository_id")+`))
		ORDER BY seq `+order+` LIMIT @limit`, pgx.NamedArgs{
		"id": filter.ID, "task": filter.TaskID, "kind": string(filter.Kind), "result": filter.Result, "source": filter.Source,
		"search": filter.Search, "before": filter.Before, "after": filter.After, "limit": filter.Limit,
	})
	if filter.After != "" {
		slices.Reverse(runs)
	}
	return runs, err
}

// RunSummary returns one run's line, or [store.ErrNotFound].
func (s *Store) RunSummary(ctx context.Context, scope store.Scope, id string) (RunSummary, error) {
	if id == "" {
		return RunSummary{}, store.ErrNotFound
	}
	return query.First(s.Runs(ctx, scope, RunFilter{ID: id, Limit: 1}))
}

// Digests returns the newest digests of one kind and source, oldest first.
func (s *Store) Digests(ctx context.Context, scope store.Scope, kind record.Kind, source string, limit int) ([]*record.Run, error) {
	runs, err := query.Scoped(ctx, s.db, pgx.RowTo[*record.Run], scope.Repos, `
		SELECT digest FROM runs WHERE digest IS NOT NULL AND kind = @kind AND source = @source AND `+scope.On("repository_id")+`
		ORDER BY seq DESC LIMIT @limit`, pgx.NamedArgs{"kind": string(kind), "source": source, "limit": limit})
	slices.Reverse(runs)
	return runs, err
}

// LiveEvent is an event of a task's work, numbered in the order of arrival.
type LiveEvent struct {
	Seq   int64
	Event record.Event
}

// Events returns a task's newest events after a number, oldest first.
func (s *Store) Events(ctx context.Context, taskID, after int64, limit int) ([]LiveEvent, error) {
	events, err := query.Rows(ctx, s.db, pgx.RowToStructByPos[LiveEvent],
		`SELECT seq, event FROM events WHERE task_id = $1 AND seq > $2 ORDER BY seq DESC LIMIT $3`, taskID, after, limit)
	slices.Reverse(events)
	return events, err
}
