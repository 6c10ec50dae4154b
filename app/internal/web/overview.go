package web

import (
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	reposPerPage = 25
	maxPage      = 100_000
	shortList    = 8
)

type overviewScreen struct {
	Fleet        dashboard.Fleet       `json:"fleet"`
	Totals       dashboard.Totals      `json:"effort"`
	Fixes        dashboard.FixCounts   `json:"fixes"`
	Repositories []dashboard.RepoLine  `json:"repositories"`
	NextPage     int                   `json:"next_page,omitempty"`
	Recurring    []dashboard.Recurring `json:"recurring"`
	Queues       []store.QueueHealth   `json:"queues"`
	Working      []dashboard.Work      `json:"working"`
	Page         int                   `json:"-"`
}

func (overviewScreen) Title() string { return "Overview" }

func (overviewScreen) refreshEvery() time.Duration { return calmRefresh }

type severityCount struct {
	Severity record.Severity
	Findings int
}

// Counts lists a repository's open findings by severity, the worst first.
func (overviewScreen) Counts(summary *store.Summary) (counts []severityCount) {
	for _, severity := range []record.Severity{record.Critical, record.High, record.Medium, record.Low} {
		if n := summary.Findings[severity]; n > 0 {
			counts = append(counts, severityCount{severity, n})
		}
	}
	return counts
}

// pageNumber counts from 1.
func (c *call) pageNumber() (int, error) {
	if c.query("page") == "" {
		return 1, nil
	}
	page, err := strconv.Atoi(c.query("page"))
	if err != nil || page < 1 || page > maxPage {
		return 0, badInput("The page must be a number from 1 to %d.", maxPage)
	}
	return page, nil
}

func (s *server) overview(c *call) (o overviewScreen, err error) {
	if o.Page, err = c.pageNumber(); err != nil {
		return o, err
	}
	scope := c.viewer.scope
	filter := dashboard.RepoFilter{Search: c.query("q"), Rule: c.query("rule"), Offset: (o.Page - 1) * reposPerPage, Limit: reposPerPage + 1}
	var all errgroup.Group
	all.SetLimit(3)
	all.Go(func() (err error) { o.Recurring, err = s.Dashboard.Recurring(c.ctx, scope, shortList); return err })
	all.Go(func() (err error) { o.Repositories, err = s.Dashboard.Repos(c.ctx, scope, filter); return err })
	all.Go(func() (err error) { o.Fleet, err = s.Dashboard.Fleet(c.ctx, scope); return err })
	all.Go(func() (err error) { o.Totals, err = s.Dashboard.Totals(c.ctx, scope); return err })
	all.Go(func() (err error) { o.Fixes, err = s.Dashboard.FixCounts(c.ctx, scope); return err })
	all.Go(func() (err error) { o.Queues, err = s.Store.Queues(c.ctx, scope); return err })
	all.Go(func() (err error) { o.Working, err = s.Dashboard.Working(c.ctx, scope, "", shortList); return err })
	if err = all.Wait(); len(o.Repositories) > reposPerPage {
		o.Repositories, o.NextPage = o.Repositories[:reposPerPage], o.Page+1
	}
	return o, err
}

func (s *server) status(c *call) (dashboard.Snapshot, error) {
	return s.Dashboard.Snapshot(c.ctx, c.viewer.scope, reposPerPage)
}
