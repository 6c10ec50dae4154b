package web

import (
	"cmp"
	"fmt"

	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// stage is one node of the graph of a task's or a repair's progress.
type stage struct {
	Name string `json:"name"`
	// State is queued, running, done, or how it ended.
	State   string `json:"state"`
	Detail  string `json:"detail,omitempty"`
	RunID   string `json:"run_id,omitempty"`
	Link    string `json:"-"`
	Current bool   `json:"-"`
}

func stagesOf(work dashboard.Work, checks task.Checks, shown *task.Check, fix *task.Fix) []stage {
	stages := []stage{{Name: "event", State: "done", Detail: words(work.Event)}}
	for i, check := range checks {
		next := stage{Name: string(check.Kind), State: "running", Link: "/tasks/" + work.Key + "?check=" + string(check.Kind), Current: check == shown}
		if result := check.Result; result != nil {
			next.State, next.Detail, next.RunID = string(result.Conclusion), result.Title, result.Run
		} else if i > 0 && checks[0].Result == nil {
			next.State = "queued"
		}
		stages = append(stages, next)
	}
	if fix != nil {
		stages = append(stages, fixStage(work, fix))
	}
	last := stage{Name: "publish", State: "done", Detail: "Posted to GitHub"}
	switch {
	case len(work.Open) > 0:
		last.State, last.Detail = "queued", ""
	case work.Pending:
		last.State, last.Detail = "running", ""
	case work.Refusal != "":
		last.State, last.Detail = "refused", work.Refusal
	case len(checks) > 0 && !checks[0].Published:
		last.State, last.Detail = "skipped", "Nothing was posted"
	}
	return append(stages, last)
}

func fixStage(work dashboard.Work, fix *task.Fix) stage {
	next := stage{Name: "fix", State: string(fix.State), Link: "/approvals/" + work.Key}
	if fix.Pull != 0 {
		next.Detail = fmt.Sprint("Pull request ", fix.Pull)
	}
	return next
}

// Steps shows how far a repair came, from the evidence in its record.
func (r runScreen) Steps() []stage {
	repair := r.Record.Repair
	step := func(name string, reached bool, detail string) stage {
		if !reached {
			return stage{Name: name, State: "skipped"}
		}
		return stage{Name: name, State: "done", Detail: detail}
	}
	flake := cmp.Or(repair.Flake, &record.Flake{})
	return []stage{
		step("triage", repair.Category != "", string(repair.Category)),
		step("reproduce", repair.Red != nil, "Seen red"),
		step("rerun", repair.Flake != nil, fmt.Sprintf("%d of %d failed", flake.Failures, flake.Runs)),
		step("localise", len(repair.Suspects) > 0, plural(len(repair.Suspects), "suspect line")),
		step("patch", repair.Patch != "", cmp.Or(repair.Fixer, repair.Source)),
		step("verify", repair.Green != nil, "Seen green"),
	}
}
