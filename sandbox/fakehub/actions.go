package fakehub

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"time"
)

// WorkflowRun is a finished run of one workflow.
type WorkflowRun struct {
	// Path is the workflow's file.
	Path string
	// Pull is the number of the pull request that started the run. Without one,
	// a push to Branch did.
	Pull   int
	Branch string
	Jobs   []Job
}

// Job is one job of a [WorkflowRun].
type Job struct {
	Name, Conclusion string
	Steps            []Step
	// Log is the raw log. An empty one has expired.
	Log string
	// LogIsLost leaves a link that its storage answers with 404, as for a job whose log was never written.
	// See Digital-Process-Tools/claude-supertool issue 723.
	LogIsLost bool

	id int64
}

// Step is one step of a [Job].
type Step struct{ Name, Conclusion string }

type workflowRun struct {
	WorkflowRun
	id     int64
	commit string
	rerun  bool
}

// FinishRun stores a workflow run at its branch's head and announces it. The run
// has failed if one of its jobs has.
func (r *Repo) FinishRun(ctx context.Context, finished WorkflowRun) error {
	return r.send(ctx, "workflow_run", func() (object, error) {
		run := &workflowRun{WorkflowRun: finished, id: r.hub.nextID()}
		event, from, actor := "push", r, Maintainer
		if pull := r.pull(int64(run.Pull)); pull != nil {
			event, from, actor, run.Branch = "pull_request", pull.From, pull.Author, pull.Head
		}
		run.commit = from.Head(ctx, run.Branch)
		run.Jobs = slices.Clone(run.Jobs)
		conclusion := "success"
		for i, job := range run.Jobs {
			run.Jobs[i].id = r.hub.nextID()
			if job.Conclusion == "failure" {
				conclusion = job.Conclusion
			}
		}
		r.runs = append(r.runs, run)
		return object{
			"action":   "completed",
			"workflow": object{"name": path.Base(run.Path), "path": run.Path},
			"workflow_run": object{
				"id": run.id, "run_attempt": 1, "name": path.Base(run.Path), "path": run.Path, "event": event,
				"status": statusCompleted, "conclusion": conclusion, "head_branch": run.Branch, "head_sha": run.commit,
				"html_url": r.webURL(fmt.Sprint("/actions/runs/", run.id)), "actor": r.hub.userJSON(actor),
				"repository": r.json(), "head_repository": from.json(), "pull_requests": []object{},
			},
		}, nil
	})
}

func listJobs(c *call) reply {
	run := find(c.repo.runs, func(run *workflowRun) bool { return run.id == c.number("run_id") })
	if run == nil || c.number("attempt_number") != 1 {
		return notFound()
	}
	jobs := page(c, run.Jobs, func(job Job) object {
		steps := []object{}
		for i, step := range job.Steps {
			steps = append(steps, object{"name": step.Name, "number": i + 1, "status": statusCompleted, "conclusion": step.Conclusion})
		}
		url := c.repo.url(fmt.Sprint("/actions/jobs/", job.id))
		return with(
			urls(url, "run html check_run"),
			each("workflow_name runner_id runner_name runner_group_id runner_group_name", nil),
			each("created_at started_at completed_at", stamp(time.Now())),
			object{
				"id": job.id, "node_id": fmt.Sprint(job.id), "url": url, "run_id": run.id, "name": job.Name,
				"head_sha": run.commit, "head_branch": run.Branch, "labels": []string{},
				"status": statusCompleted, "conclusion": cmp.Or(job.Conclusion, "success"), "steps": steps,
			},
		)
	})
	return reply{http.StatusOK, object{"total_count": len(run.Jobs), "jobs": jobs}}
}

func rerunFailedJobs(c *call) reply {
	run := find(c.repo.runs, func(run *workflowRun) bool { return run.id == c.number("run_id") })
	if run == nil {
		return notFound()
	} else if run.rerun {
		return refuse(http.StatusForbidden, "This workflow is already running")
	}
	run.rerun = true
	return reply{http.StatusCreated, object{}}
}

// Reruns counts the workflow runs whose failed jobs were started again.
func (r *Repo) Reruns() int {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return len(filter(r.runs, func(run *workflowRun) bool { return run.rerun }))
}

func redirectToLog(c *call) reply {
	for _, run := range c.repo.runs {
		for _, job := range run.Jobs {
			if job.id != c.number("job_id") {
				continue
			}
			if job.Log == "" && !job.LogIsLost {
				return refuse(http.StatusGone, "The log has expired.")
			}
			link := rand.Text()
			c.repo.hub.logs[link] = job.Log
			c.header.Set("Location", c.repo.hub.URL+"/logs/"+link)
			return reply{status: http.StatusFound}
		}
	}
	return notFound()
}

// downloadLog stands for the storage host, which must never be sent a token.
func (h *Hub) downloadLog(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	log, ok := h.logs[r.PathValue("link")]
	h.mu.Unlock()
	if !ok || r.Header.Get("Authorization") != "" {
		http.Error(w, "The link is unknown, or came with credentials.", http.StatusForbidden)
		return
	}
	if log == "" {
		http.Error(w, "<Error><Code>BlobNotFound</Code></Error>", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, log) // the client may have gone
}
