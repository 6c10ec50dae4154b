package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

const maxShownEvents = 300

// runScreen is a run, the task that asked for it, or both.
type runScreen struct {
	Summary *dashboard.RunSummary `json:"summary,omitempty"`
	Record  *record.Run           `json:"record,omitempty"`
	Task    *dashboard.Work       `json:"task,omitempty"`
	Stages  []stage               `json:"stages"`
	// Runs are all of the task's.
	Runs []dashboard.RunSummary `json:"runs,omitempty"`
	// Events are those of work under way, and Cursor is the value of after that continues them.
	Events []record.Event `json:"events,omitempty"`
	Cursor int64          `json:"cursor,omitempty"`
	// Compared is the record beside that of its base.
	Compared *record.Run `json:"-"`
	// FailedRun is the id on GitHub of the run that a repair is for.
	FailedRun int64 `json:"-"`
}

func (r runScreen) Title() string {
	if r.Summary != nil {
		return fmt.Sprint(r.Summary.Kind, " · ", r.Summary.Repository)
	}
	return "Work on " + r.Task.Repository
}

func (r runScreen) refreshEvery() time.Duration {
	if r.Task != nil && r.Task.Pending {
		return liveRefresh
	}
	return 0
}

// About says which commit the page is about, whether or not there is a run yet.
func (r runScreen) About() dashboard.RunSummary {
	if r.Summary != nil {
		return *r.Summary
	}
	return dashboard.RunSummary{Repository: r.Task.Repository, Commit: r.Task.Commit, Branch: r.Task.Branch, Pull: r.Task.Pull, Started: r.Task.Created}
}

// Graphs draws the run's jobs.
func (r runScreen) Graphs() []jobGraph { return jobGraphs(r.Record) }

// Blob goes before a file's path in a link to GitHub. A run from the command line may be of files that it never saw.
func (r runScreen) Blob(gitHub string) string {
	if r.Summary.Source != store.FromApp {
		return ""
	}
	return blobURL(gitHub, r.Summary.Repository, r.Summary.Commit)
}

// Findings puts those that the change added first.
func (r runScreen) Findings(gitHub string) findingList {
	isNew := map[string]bool{}
	for _, f := range cmp.Or(r.Compared, &record.Run{}).Findings {
		isNew[f.Fingerprint] = true
	}
	return listFindings(r.Record.Findings, isNew, r.Blob(gitHub))
}

// Experiments puts those that broke the pipeline first, and those that held last.
func (r runScreen) Experiments() []record.Experiment {
	order := map[record.Verdict]int{record.Inconclusive: 1, record.Held: 2}
	return slices.SortedStableFunc(slices.Values(r.Record.Experiments), func(a, b record.Experiment) int { return order[a.Verdict] - order[b.Verdict] })
}

// JobsLeftOut counts the jobs that the graphs have no room for.
func (r runScreen) JobsLeftOut() int { return max(0, len(r.Record.Jobs)-maxGraphJobs) }

// Timeline is the end of the record's events.
func (r runScreen) Timeline() []record.Event {
	return r.Record.Events[max(0, len(r.Record.Events)-maxShownEvents):]
}

// Patch returns the run's, if it has one.
func (r runScreen) Patch() string { return *task.PatchOf(r.Record) }

// ActionsOf returns the actions that a model's reply led to.
func (r runScreen) ActionsOf(turn record.Turn) []record.Action {
	return slices.DeleteFunc(slices.Clone(r.Record.Search.Actions), func(a record.Action) bool { return !slices.Contains(turn.Actions, a.Seq) })
}

// loadRun is the only way to a record, and checks the viewer's scope.
func (s *server) loadRun(c *call, id string) (*dashboard.RunSummary, *record.Run, error) {
	summary, err := s.Dashboard.RunSummary(c.ctx, c.viewer.scope, id)
	if err != nil {
		return nil, nil, err
	}
	run, err := s.Store.Run(c.ctx, id)
	return &summary, run, err
}

func (s *server) run(c *call) (r runScreen, err error) {
	r.Summary, r.Record, err = s.loadRun(c, c.PathValue("id"))
	if err != nil || r.Summary.TaskID == 0 {
		r.Stages = []stage{}
		return r, err
	}
	work, err := s.Dashboard.WorkOf(c.ctx, *r.Summary)
	if err != nil {
		return r, err
	}
	err = s.addTask(c, &r, work)
	return r, err
}

func (s *server) task(c *call) (r runScreen, err error) {
	work, err := s.Dashboard.WorkByKey(c.ctx, c.viewer.scope, c.PathValue("key"))
	if err != nil {
		return r, err
	}
	err = s.addTask(c, &r, work)
	return r, err
}

// addTask also picks the run to show, if the address named none.
func (s *server) addTask(c *call, r *runScreen, work dashboard.Work) error {
	t, err := s.Store.Task(c.ctx, work.ID)
	if err != nil {
		return err
	}
	if t.Failure != nil {
		r.FailedRun = t.Failure.RunID
	}
	checks, err := s.Store.Checks(c.ctx, t)
	if err != nil {
		return err
	}
	fix, err := s.Store.Fix(c.ctx, t)
	if err != nil {
		return err
	}
	if r.Runs, err = s.Dashboard.Runs(c.ctx, c.viewer.scope, dashboard.RunFilter{TaskID: work.ID, Limit: runsPerPage}); err != nil {
		return err
	}
	slices.Reverse(r.Runs)
	shown := checkToShow(checks, r.Summary, record.Kind(c.query("check")))
	r.Task, r.Stages = &work, stagesOf(work, checks, shown, fix)
	if shown != nil && shown.Result != nil {
		// A record may have expired before the task that points to it.
		if err := s.addResult(c, r, shown.Result); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	if r.Record != nil {
		return nil
	}
	return s.addEvents(c, r, t)
}

// checkToShow returns the check of a run, or the one asked for, or the one that is furthest on.
func checkToShow(checks task.Checks, run *dashboard.RunSummary, wanted record.Kind) *task.Check {
	if run != nil {
		for _, check := range checks {
			if check.Result != nil && check.Result.Run == run.ID {
				return check
			}
		}
		return nil
	}
	if i := slices.IndexFunc(checks, func(check *task.Check) bool { return check.Kind == wanted }); i >= 0 {
		return checks[i]
	}
	var furthest *task.Check
	for _, check := range checks {
		if check.Result == nil {
			return check
		}
		didWork := check.Result.HasRun() && check.Result.Conclusion != task.Skipped
		if furthest == nil || didWork {
			furthest = check
		}
	}
	return furthest
}

func (s *server) addResult(c *call, r *runScreen, result *task.Result) (err error) {
	if r.Record == nil && result.Run != "" {
		if r.Summary, r.Record, err = s.loadRun(c, result.Run); err != nil {
			return err
		}
	}
	if r.Record == nil || result.BaseRun == "" || r.Record.Score == nil || c.isAPI() {
		return nil
	}
	_, base, err := s.loadRun(c, result.BaseRun)
	if err == nil {
		r.Compared = record.Compare(base, r.Record)
	}
	return err
}

func (s *server) addEvents(c *call, r *runScreen, t *task.Task) (err error) {
	if r.Cursor, err = strconv.ParseInt(cmp.Or(c.query("after"), "0"), 10, 64); err != nil {
		return badInput("The value of after must be the cursor of an earlier answer.")
	}
	events, err := s.Dashboard.Events(c.ctx, t.ID, r.Cursor, maxShownEvents)
	for _, event := range events {
		r.Events, r.Cursor = append(r.Events, event.Event), event.Seq
	}
	return err
}
