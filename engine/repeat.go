package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Repeated sets the gist of a recorded run beside that of the same work done again.
type Repeated struct {
	Same     bool   `json:"same"`
	Recorded string `json:"recorded"`
	Now      string `json:"now"`
}

// Repeat is [Engine.Replay] for a run that injected no fault. It audits again, runs the jobs again, or reproduces
// a repair's failure and tries its patch. It calls no model. The lookup is for an audit, and may be nil.
func (e *Engine) Repeat(ctx context.Context, req Request, lookup Lookup) (Repeated, error) {
	recorded := req.Attack
	if recorded == nil {
		return Repeated{}, errors.New("there is no run to repeat")
	}
	var work func(Request) (*record.Run, error)
	gist := gistOfJobs
	switch {
	case recorded.Kind == record.KindAudit && recorded.Commit != "":
		gist, work = gistOfAudit, func(req Request) (*record.Run, error) {
			return Audit(ctx, AuditRequest{Source: req.Source, Repository: recorded.Repository, Settings: req.Settings, Lookup: lookup})
		}
	case recorded.Kind == record.KindRun:
		work = func(req Request) (*record.Run, error) { return e.Run(ctx, req) }
	case recorded.Repair != nil && recorded.Repair.Workflow != "":
		gist, work = gistOfRepair, func(req Request) (*record.Run, error) {
			if req.Command == "" {
				req.Workflow, req.Job = recorded.Repair.Workflow, cmp.Or(req.Job, recorded.Repair.Job)
			}
			req.Patch, req.DiagnoseOnly, req.NoModel = recorded.Repair.Patch, recorded.Repair.Patch == "", true
			return e.Repair(ctx, req)
		}
	default:
		return Repeated{}, fmt.Errorf("run %s injected no fault, so there is nothing to replay", recorded.ID)
	}
	again, err := e.again(ctx, req, work)
	if err != nil {
		return Repeated{}, err
	}
	was, now := gist(recorded, again), gist(again, recorded)
	return Repeated{was == now, was, now}, nil
}

// gistOfAudit leaves out the rules that the other audit could not run, as one of the two may have been offline.
func gistOfAudit(run, other *record.Run) string {
	findings := slices.DeleteFunc(slices.Clone(run.Findings), func(f record.Finding) bool {
		return slices.ContainsFunc(other.NotRun, func(n record.NotRun) bool { return n.Rule == f.Rule })
	})
	return fmt.Sprintf("a score of %d, from findings: %d", record.ScoreOf(findings, nil).Value, len(findings))
}

func gistOfJobs(run, _ *record.Run) string {
	var jobs []string
	for _, job := range run.Jobs {
		jobs = append(jobs, fmt.Sprint(cmp.Or(job.Name, job.ID), ": ", job.Conclusion))
	}
	slices.Sort(jobs)
	return strings.Join(jobs, ", ")
}

func gistOfRepair(run, _ *record.Run) string {
	switch {
	case run.Repair.Red == nil:
		return "the failure is not reproduced"
	case run.Repair.Green == nil:
		return "the job is red"
	}
	return "the job is red, and green with the patch"
}
