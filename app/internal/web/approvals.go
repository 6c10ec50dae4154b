package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	fixesPerPage = 25
	maxReason    = 500
)

type approvalsScreen struct {
	Counts   dashboard.FixCounts `json:"counts"`
	Fixes    []dashboard.FixLine `json:"fixes"`
	NextPage int                 `json:"next_page,omitempty"`
	Page     int                 `json:"-"`
	Show     string              `json:"-"`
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
	filter := dashboard.FixFilter{Offset: (a.Page - 1) * fixesPerPage, Limit: fixesPerPage + 1, States: map[string][]task.FixState{
		"waiting": {task.FixWaiting},
		"open":    {task.FixReady, task.FixOpened},
		"past":    {task.FixMerged, task.FixClosed, task.FixRejected, task.FixRefused, task.FixOffered},
	}[a.Show]}
	if a.Fixes, err = s.Dashboard.Fixes(c.ctx, c.viewer.scope, filter); err != nil {
		return a, err
	}
	if len(a.Fixes) > fixesPerPage {
		a.Fixes, a.NextPage = a.Fixes[:fixesPerPage], a.Page+1
	}
	a.Counts, err = s.Dashboard.FixCounts(c.ctx, c.viewer.scope)
	return a, err
}

type approvalScreen struct {
	Fix dashboard.FixLine `json:"fix"`
	// Patch is what would be pushed, and Record the run that verified it.
	Patch  string      `json:"patch"`
	Record *record.Run `json:"record"`
	RepoID int64       `json:"-"`
}

func (a approvalScreen) Title() string { return "A fix for " + a.Fix.Repository }

func (a approvalScreen) refreshEvery() time.Duration {
	switch a.Fix.State {
	case task.FixReady:
		return liveRefresh
	case task.FixWaiting, task.FixOpened:
		return 2 * liveRefresh
	}
	return 0
}

func (a approvalScreen) belies(done string) bool {
	return done == "approved" && a.Fix.State == task.FixRefused
}

// AwaitsDecision reports whether to offer Approve and Reject.
func (a approvalScreen) AwaitsDecision() bool {
	return task.AwaitsDecision(a.Fix.State, a.Fix.ApprovedBy)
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
func (s *server) namedFix(c *call) (*task.Task, *task.Fix, error) {
	work, err := s.Dashboard.WorkByKey(c.ctx, c.viewer.scope, c.PathValue("key"))
	if err != nil {
		return nil, nil, err
	}
	t, err := s.Store.Task(c.ctx, work.ID)
	if err != nil {
		return nil, nil, err
	}
	fix, err := s.Store.Fix(c.ctx, t)
	if fix == nil && err == nil {
		err = errNotFound
	}
	return t, fix, err
}

func (s *server) approval(c *call) (a approvalScreen, err error) {
	t, fix, err := s.namedFix(c)
	if err != nil {
		return a, err
	}
	a.Patch, a.RepoID = string(fix.Patch), t.Repo.ID
	if a.Fix, err = s.Dashboard.FixLine(c.ctx, c.viewer.scope, t.ID); err != nil {
		return a, err
	}
	_, a.Record, err = s.loadRun(c, fix.Run)
	return a, err
}

// decision is a verdict on a fix by someone who may write. It returns what to log of it.
type decision func(c *call, t *task.Task, fix *task.Fix) (detail string, err error)

func (s *server) decide(done string, decide decision) func(*call) error {
	return func(c *call) error {
		t, fix, err := s.namedFix(c)
		if err != nil {
			return err
		}
		var detail string
		if err = s.require(c, ghapp.Writer, t.Repo.ID, t.Repo.FullName()); err == nil {
			detail, err = decide(c, t, fix)
		}
		if errors.Is(err, queue.ErrNotWaiting) {
			err = problem{http.StatusConflict, "This fix no longer waits for approval."}
		}
		if errors.Is(err, errWithdrawn) {
			return s.signInAgain(c, "/approvals/"+t.Key)
		} else if err != nil {
			return pageAfter(c, "approval", s.approval, err)
		}
		if err := c.audit(t.Repo.ID, done+" the fix for "+markdown.Short(t.Commit), detail); err != nil {
			return err
		}
		return c.redirect("/approvals/" + t.Key + "?done=" + done)
	}
}

func (s *server) approve(c *call, t *task.Task, _ *task.Fix) (string, error) {
	return "", s.Queue.Approve(c.ctx, t, c.viewer.Name)
}

func (s *server) reject(c *call, t *task.Task, _ *task.Fix) (string, error) {
	reason := s.Redactor.Text(c.field("reason"))
	if reason == "" || utf8.RuneCountInString(reason) > maxReason {
		return "", badInput("Say why, in at most %d characters.", maxReason)
	}
	return reason, s.Queue.Reject(c.ctx, t, c.viewer.Name, reason)
}

func (s *server) merge(c *call, t *task.Task, fix *task.Fix) (string, error) {
	return s.endPull(c, t, fix, "merge", func() error { return s.Publisher.MergeAs(c.ctx, c.viewer.person, t.Repo, fix.Pull) })
}

func (s *server) close(c *call, t *task.Task, fix *task.Fix) (string, error) {
	return s.endPull(c, t, fix, "close", func() error { return s.Publisher.CloseAs(c.ctx, c.viewer.person, t.Repo, fix.Pull) })
}

func (s *server) endPull(c *call, t *task.Task, fix *task.Fix, verb string, end func() error) (string, error) {
	if fix.State != task.FixOpened {
		return "", problem{http.StatusConflict, "This fix has no open pull request."}
	}
	err := end()
	if ended, ok := errors.AsType[publish.AlreadyEnded](err); ok {
		// The webhook that would have said so was lost.
		return "", cmp.Or[error](s.Queue.ReviewFixPull(c.ctx, t.Repo.ID, fix.Pull), problem{http.StatusConflict, ended.Error()})
	} else if err != nil {
		return "", s.asPerson(verb+" the pull request", err)
	}
	return fmt.Sprint("Pull request ", fix.Pull), s.Queue.ReviewFixPull(c.ctx, t.Repo.ID, fix.Pull)
}
