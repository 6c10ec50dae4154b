package web

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

const runsPerPage = 50

type runsScreen struct {
	Runs []dashboard.RunSummary `json:"runs"`
	// Next is the value of before for the next page.
	Next    string           `json:"next,omitempty"`
	Working []dashboard.Work `json:"working"`
	// Previous is the value of after for the page before.
	Previous string `json:"previous,omitempty"`
}

func (runsScreen) Title() string { return "Runs" }

func (runsScreen) refreshEvery() time.Duration { return calmRefresh }

// runKinds lists the kinds of run that tasks make, and then those that have no check of their own.
func runKinds() []record.Kind {
	var kinds []record.Kind
	for _, check := range task.AllChecks() {
		kinds = append(kinds, check.Kind)
	}
	return append(kinds, record.KindCompare, record.KindRun, record.KindValidate)
}

// runResults lists the statuses, and then the outcomes of repairs.
func runResults() []string {
	return []string{
		string(store.Passed), string(store.Failed), string(store.Inconclusive),
		record.Verified.String(), record.NeedsReview.String(), record.Flaky.String(), record.NotReproduced.String(), record.Exhausted.String(),
	}
}

// Kinds are the filter's choices.
func (runsScreen) Kinds() []record.Kind { return runKinds() }

// Statuses are the filter's choices.
func (runsScreen) Statuses() []string { return runResults() }

// choice reads a parameter that is empty, or one of a few words.
func choice[T ~string](c *call, name string, allowed ...T) (T, error) {
	value := T(c.query(name))
	if value != "" && !slices.Contains(allowed, value) {
		return "", badInput("The %s must be one of %v.", name, allowed)
	}
	return value, nil
}

func (s *server) runs(c *call) (r runsScreen, err error) {
	kind, badKind := choice(c, "kind", runKinds()...)
	status, badStatus := choice(c, "status", runResults()...)
	source, badSource := choice(c, "source", store.FromApp, store.FromCommandLine)
	if err := errors.Join(badKind, badStatus, badSource); err != nil {
		return r, err
	}
	scope := c.viewer.scope
	filter := dashboard.RunFilter{Kind: kind, Result: status, Source: source, Before: c.query("before"), After: c.query("after"), Limit: runsPerPage + 1}
	// A whole name chooses that repository alone, although other names may hold it.
	if owner, name, _ := strings.Cut(c.query("repo"), "/"); owner+name != "" {
		switch repo, err := s.Dashboard.RepoNamed(c.ctx, scope, owner, name); {
		case errors.Is(err, store.ErrNotFound):
			filter.Search = c.query("repo")
		case err != nil:
			return r, err
		default:
			scope = store.Only(repo.ID)
		}
	}
	if r.Runs, err = s.Dashboard.Runs(c.ctx, scope, filter); err != nil {
		return r, err
	}
	r.paginate(filter)
	r.Working = []dashboard.Work{}
	listsUnfinished := filter.Before+filter.After+filter.Search == "" && status == "" && source != store.FromCommandLine
	if listsUnfinished {
		r.Working, err = s.Dashboard.Working(c.ctx, scope, kind, shortList)
	}
	return r, err
}

// paginate drops the one run beyond the page, which was asked for to learn whether there are more.
func (r *runsScreen) paginate(filter dashboard.RunFilter) {
	hasMore, goesBack := len(r.Runs) > runsPerPage, filter.After != ""
	switch {
	case len(r.Runs) == 0:
		return
	case hasMore && goesBack:
		r.Runs = r.Runs[1:]
	case hasMore:
		r.Runs = r.Runs[:runsPerPage]
	}
	if hasMore || goesBack {
		r.Next = r.Runs[len(r.Runs)-1].ID
	}
	if filter.Before != "" || hasMore && goesBack {
		r.Previous = r.Runs[0].ID
	}
}
