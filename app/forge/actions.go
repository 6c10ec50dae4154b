package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

const (
	// Of a longer log the end is kept, where the failure is.
	maxLogBytes = 16 << 20
	logTimeout  = 5 * time.Minute
	logLag      = 3 * time.Second
)

// Job is a failed job of a workflow run.
type Job struct {
	ID   int64
	Name string
}

// Jobs lists the jobs that failed in one attempt of a workflow run, and the names of those that passed.
func (f *Forge) Jobs(ctx context.Context, repo task.Repo, run int64, attempt int) (failed []Job, passed []string, err error) {
	passed = []string{}
	err = f.read(ctx, repo, "actions", "the run's jobs", func(client *github.Client) error {
		jobs, err := ghapp.All(func(page github.ListOptions) ([]*github.WorkflowJob, *github.Response, error) {
			list, response, err := client.Actions.ListWorkflowJobsAttempt(ctx, repo.Owner, repo.Name, run, int64(attempt), &page)
			if err != nil {
				return nil, nil, err
			}
			return list.Jobs, response, nil
		})
		for _, job := range jobs {
			if job.GetConclusion() == "failure" {
				failed = append(failed, Job{job.GetID(), job.GetName()})
			} else if job.GetConclusion() == "success" {
				passed = append(passed, job.GetName())
			}
		}
		return err
	})
	return failed, passed, err
}

// Log returns a job's raw log, or nil if it has expired or was never written.
func (f *Forge) Log(ctx context.Context, repo task.Repo, job Job) (log []byte, err error) {
	err = f.read(ctx, repo, "actions", "the job's log", func(client *github.Client) error {
		link, response, err := client.Actions.GetWorkflowJobLogs(ctx, repo.Owner, repo.Name, job.ID, 1)
		switch {
		case err == nil:
			log, err = f.downloadLog(ctx, link)
			return err
		case response == nil:
			return err
		case response.StatusCode == http.StatusGone || response.StatusCode == http.StatusNotFound:
			return nil
		}
		// go-github leaves this call's errors untyped.
		return &github.ErrorResponse{Response: response.Response, Message: response.Status}
	})
	return log, err
}

// downloadLog takes a log that its storage lacks twice for one that was never written, as when a runner is lost.
func (f *Forge) downloadLog(ctx context.Context, link *url.URL) ([]byte, error) {
	log, err := f.download(ctx, link)
	if errors.Is(err, errNoLog) {
		time.Sleep(f.app.Waits.Of(logLag))
		log, err = f.download(ctx, link)
	}
	if errors.Is(err, errNoLog) {
		return nil, nil
	}
	return log, err
}

var errNoLog = errors.New("the storage has no such log")

// download sends no token, since the link leads to another host.
func (f *Forge) download(ctx context.Context, link *url.URL) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := f.app.HTTP.Do(request)
	if err != nil {
		// The outer error quotes the link, which is itself a credential.
		return nil, fmt.Errorf("%w at %s: %w", ghapp.ErrUnreachable, link.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, errNoLog
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%w: %s answered %s", ghapp.ErrUnreachable, link.Host, response.Status)
	}
	return lastLines(response.Body, maxLogBytes)
}

// lastLines returns the whole lines in the last limit bytes of a stream.
func lastLines(r io.Reader, limit int) ([]byte, error) {
	var kept bytes.Buffer
	for cut := false; ; {
		_, err := io.CopyN(&kept, r, int64(limit))
		if excess := kept.Len() - limit; excess > 0 {
			kept.Next(excess)
			cut = true
		}
		switch {
		case errors.Is(err, io.EOF) && cut:
			return kept.Bytes()[bytes.IndexByte(kept.Bytes(), '\n')+1:], nil
		case errors.Is(err, io.EOF):
			return kept.Bytes(), nil
		case err != nil:
			return nil, err
		}
	}
}
