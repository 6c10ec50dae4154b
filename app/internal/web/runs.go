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

func runStatuses() []store.Status {
	return []store.Status{store.Passed, store.Failed, store.Inconclusive}
}

// Kinds are the filter's choices.
func (runsScreen) Kinds() []record.Kind { return runKinds() }

// Statuses are the filter's choices.
func (runsScreen) Statuses() []store.Status { return runStatuses() }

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
	status, badStatus := choice(c, "status", runStatuses()...)
	source, badSource := choice(c, "source", store.FromApp, store.FromCommandLine)
	if err := errors.Join(badKind, badStatus, badSource); err != nil {
		return r, err
	}
	scope := c.viewer.scope
	if owner, name, _ := strings.Cut(c.query("repo"), "/"); owner+name != "" {
		repo, err := s.Dashboard.RepoNamed(c.ctx, scope, owner, name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return r, err
		}
		scope = store.Only(repo.ID)
	}
	filter := dashboard.RunFilter{Kind: kind, Status: status, Source: source, Before: c.query("before"), Limit: runsPerPage + 1}
	if r.Runs, err = s.Dashboard.Runs(c.ctx, scope, filter); err != nil {
		return r, err
	}
	if len(r.Runs) > runsPerPage {
		r.Runs, r.Next = r.Runs[:runsPerPage], r.Runs[runsPerPage-1].ID
	}
	r.Working = []dashboard.Work{}
	listsUnfinished := filter.Before == "" && status == "" && source != store.FromCommandLine
	if listsUnfinished {
		r.Working, err = s.Dashboard.Working(c.ctx, scope, kind, shortList)
	}
	return r, err
}
