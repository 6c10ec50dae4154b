package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs"
)

const (
	fixesPerPage = 25
	maxReason    = 500
)

type approvalsScreen struct {
	Counts   store.FixCounts `json:"counts"`
	Fixes    []store.FixLine `json:"fixes"`
	NextPage int             `json:"next_page,omitempty"`
	Page     int             `json:"-"`
	Show     string          `json:"-"`
}

func (approvalsScreen) Title() string { return "Approvals" }

func (approvalsScreen) refreshEvery() time.Duration { return calmRefresh }

func (s *server) approvals(c *call) (a approvalsScreen, err error) {
	if a.Page, err = c.pageNumber(); err != nil {
		return a, err
	}
	if a.Show, err = choice(c, "show", "waiting", "open", "past"); err != nil {
		return a, err
	}
	a.Show = cmp.Or(a.Show, "waiting")
	filter := store.FixFilter{Offset: (a.Page - 1) * fixesPerPage, Limit: fixesPerPage + 1, States: map[string][]store.FixState{
		"waiting": {store.FixWaiting},
		"open":    {store.FixReady, store.FixOpened},
		"past":    {store.FixMerged, store.FixClosed, store.FixRejected, store.FixRefused, store.FixOffered},
	}[a.Show]}
	if a.Fixes, err = s.Store.Fixes(c.ctx, c.viewer.scope, filter); err != nil {
		return a, err
	}
	if len(a.Fixes) > fixesPerPage {
		a.Fixes, a.NextPage = a.Fixes[:fixesPerPage], a.Page+1
	}
	a.Counts, err = s.Store.FixCounts(c.ctx, c.viewer.scope)
	return a, err
}

type approvalScreen struct {
	Fix store.FixLine `json:"fix"`
	// Patch is what would be pushed, and Record the run that verified it.
	Patch  string      `json:"patch"`
	Record *record.Run `json:"record"`
	RepoID int64       `json:"-"`
}

func (a approvalScreen) Title() string { return "A fix for " + a.Fix.Repository }

func (a approvalScreen) refreshEvery() time.Duration {
	switch a.Fix.State {
	case store.FixReady:
		return liveRefresh
	case store.FixWaiting, store.FixOpened:
		return 2 * liveRefresh
	}
	return 0
}

// Accepted returns the version that a search ended with, or nil.
func (a approvalScreen) Accepted() *record.Version { return a.version(a.Record.Search.Best) }

// Given returns the task as it was before the search, or nil.
func (a approvalScreen) Given() *record.Version { return a.version(0) }

func (a approvalScreen) version(number int) *record.Version {
	for _, version := range a.Record.Search.Versions {
		if version.Number == number {
			return &version
		}
	}
	return nil
}

// namedFix returns the fix that the address names, with its task.
func (s *server) namedFix(c *call) (*store.Task, *store.Fix, error) {
	work, err := s.Store.WorkByKey(c.ctx, c.viewer.scope, c.PathValue("key"))
	if err != nil {
		return nil, nil, err
	}
	task, err := s.Store.Task(c.ctx, work.ID)
	if err != nil {
		return nil, nil, err
	}
	fix, err := s.Store.Fix(c.ctx, task)
	if fix == nil && err == nil {
		err = errNotFound
	}
	return task, fix, err
}

func (s *server) approval(c *call) (a approvalScreen, err error) {
	task, fix, err := s.namedFix(c)
	if err != nil {
		return a, err
	}
	a.Patch, a.RepoID = string(fix.Patch), task.Repo.ID
	if a.Fix, err = s.Store.FixLine(c.ctx, c.viewer.scope, task.ID); err != nil {
		return a, err
	}
	_, a.Record, err = s.loadRun(c, fix.Run)
	return a, err
}

// decision is a verdict on a fix by someone who may write. It returns what to log of it.
type decision func(c *call, task *store.Task, fix *store.Fix) (detail string, err error)

func (s *server) decide(done string, decide decision) func(*call) error {
	return func(c *call) error {
		task, fix, err := s.namedFix(c)
		if err != nil {
			return err
		}
		var detail string
		if err = s.require(c, ghapp.Writer, task.Repo.ID, task.Repo.FullName()); err == nil {
			detail, err = decide(c, task, fix)
		}
		if errors.Is(err, jobs.ErrNotWaiting) {
			err = problem{http.StatusConflict, "This fix no longer waits for approval."}
		}
		if err != nil {
			return pageAfter(c, "approval", s.approval, err)
		}
		if err := c.logDeed(task.Repo.ID, done+" the fix for "+markdown.Short(task.Commit), detail); err != nil {
			return err
		}
		return c.redirect("/approvals/" + task.Key + "?done=" + done)
	}
}

func (s *server) approve(c *call, task *store.Task, _ *store.Fix) (string, error) {
	return "", s.Queue.Approve(c.ctx, task, c.viewer.Name)
}

func (s *server) reject(c *call, task *store.Task, _ *store.Fix) (string, error) {
	reason := s.Redactor.Text(c.field("reason"))
	if reason == "" || utf8.RuneCountInString(reason) > maxReason {
		return "", badInput("Say why, in at most %d characters.", maxReason)
	}
	return reason, s.Queue.Reject(c.ctx, task, c.viewer.Name, reason)
}

func (s *server) merge(c *call, task *store.Task, fix *store.Fix) (string, error) {
	return s.endPull(c, task, fix, "merge", func() error { return s.Publisher.MergeAs(c.ctx, c.viewer.person, task.Repo, fix.Pull) })
}

func (s *server) close(c *call, task *store.Task, fix *store.Fix) (string, error) {
	return s.endPull(c, task, fix, "close", func() error { return s.Publisher.CloseAs(c.ctx, c.viewer.person, task.Repo, fix.Pull) })
}

func (s *server) endPull(c *call, task *store.Task, fix *store.Fix, verb string, end func() error) (string, error) {
	if fix.State != store.FixOpened {
		return "", problem{http.StatusConflict, "This fix has no open pull request."}
	}
	if err := end(); err != nil {
		return "", s.fromGitHub(verb+" the pull request", err)
	}
	return fmt.Sprint("Pull request ", fix.Pull), s.Queue.FixPullDecided(c.ctx, task.Repo.ID, fix.Pull)
}
