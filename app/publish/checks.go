package publish

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	annotationsPerRequest = 50
	maxAnnotationBytes    = 4000
	maxTitleBytes         = 255
)

var buttons = map[task.Button]github.CheckRunAction{
	task.ApproveButton: {Label: "Open the fix", Description: "Push the patch and open a draft PR"},
	task.RunButton:     {Label: "Run in the sandbox", Description: "Let Pipeproof run this commit's code"},
	task.RerunButton:   {Label: "Re-run failed jobs", Description: "Have GitHub run the failed jobs again"},
	task.HardenButton:  {Label: "Harden", Description: "Write and verify fixes to the workflows"},
}

// CheckRun is the state that a check run should have.
type CheckRun struct {
	// ID is GitHub's. Zero creates the run; [Publisher.Checks] then sets it.
	ID int64
	// MayExist is set when an earlier try may have created the run.
	MayExist                 bool
	Name, ExternalID, Commit string
	// Without a Conclusion the run is in progress, or else Queued.
	Queued         bool
	Conclusion     task.Conclusion
	Title, Summary string
	Annotations    []record.Finding
	// Button and DetailsURL are empty for none.
	Button     task.Button
	DetailsURL string

	// replaces is the ID of an earlier run that this one hides.
	replaces int64
}

// checkRequest serves for creating and updating. go-github's own types cannot
// send the empty list that removes a button.
type checkRequest struct {
	Name       string                  `json:"name"`
	HeadSHA    string                  `json:"head_sha,omitempty"`
	ExternalID string                  `json:"external_id"`
	DetailsURL string                  `json:"details_url,omitempty"`
	Status     string                  `json:"status"`
	Conclusion string                  `json:"conclusion,omitempty"`
	Output     github.CheckRunOutput   `json:"output"`
	Actions    []github.CheckRunAction `json:"actions"`
}

// Checks creates or updates check runs, in order, and stops at the first error.
func (p *Publisher) Checks(ctx context.Context, repo task.Repo, runs []*CheckRun) error {
	return p.write(ctx, repo, ghapp.Permissions{"checks": "write"}, func(s session) error {
		for _, run := range runs {
			err := s.check(ctx, run)
			// A check must conclude even if GitHub refuses one of its annotations.
			if ghapp.Status(err) == http.StatusUnprocessableEntity && len(run.Annotations) > 0 {
				run.Annotations = nil
				err = s.check(ctx, run)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", run.Name, err)
			}
		}
		return nil
	})
}

// check sends the annotations that GitHub lacks, and concludes with the last.
func (s session) check(ctx context.Context, run *CheckRun) error {
	sent, err := s.findCheck(ctx, run)
	if err != nil {
		return err
	}
	for left := run.Annotations[min(sent, len(run.Annotations)):]; ; {
		batch := left[:min(len(left), annotationsPerRequest)]
		left = left[len(batch):]
		request := run.request(batch, left)
		method, path := http.MethodPatch, fmt.Sprintf("repos/%s/%s/check-runs/%d", s.owner, s.name, run.ID)
		if run.ID == 0 {
			method, path, request.HeadSHA = http.MethodPost, fmt.Sprintf("repos/%s/%s/check-runs", s.owner, s.name), run.Commit
		}
		var written github.CheckRun
		err := ghapp.Call(ctx, s.Client, method, path, request, &written)
		wasIgnored := err == nil && written.GetStatus() == "completed" && request.Conclusion != "" && written.GetConclusion() != request.Conclusion
		wasRefused := ghapp.Status(err) == http.StatusUnprocessableEntity && len(batch) == 0
		if run.ID != 0 && run.replaces == 0 && (wasIgnored || wasRefused) {
			return s.replace(ctx, run)
		}
		if err != nil {
			return err
		}
		run.ID = written.GetID()
		if len(left) == 0 {
			return nil
		}
	}
}

// replace makes a new check run in place of a completed one that GitHub would not change. Reports differ
// on whether it does. It shows the newest run of a name, so either way works.
func (s session) replace(ctx context.Context, run *CheckRun) error {
	replacement := *run
	replacement.ID, replacement.replaces, replacement.MayExist = 0, run.ID, true
	err := s.check(ctx, &replacement)
	run.ID = cmp.Or(replacement.ID, run.ID)
	return err
}

// findCheck learns what earlier tries left: the run's ID, and how many
// annotations it has, since an update appends to them.
func (s session) findCheck(ctx context.Context, run *CheckRun) (annotations int, err error) {
	if run.ID != 0 && len(run.Annotations) > 0 {
		existing, _, err := s.Checks.GetCheckRun(ctx, s.owner, s.name, run.ID)
		return existing.GetOutput().GetAnnotationsCount(), err
	}
	if run.ID != 0 || !run.MayExist {
		return 0, nil
	}
	namesakes, err := ghapp.All(func(page github.ListOptions) ([]*github.CheckRun, *github.Response, error) {
		list, response, err := s.Checks.ListCheckRunsForRef(ctx, s.owner, s.name, run.Commit,
			&github.ListCheckRunsOptions{CheckName: &run.Name, Filter: new("all"), ListOptions: page})
		if err != nil {
			return nil, nil, err
		}
		return list.CheckRuns, response, nil
	})
	for _, existing := range namesakes {
		if existing.GetExternalID() == run.ExternalID && existing.GetID() > run.replaces {
			run.ID = existing.GetID()
			return existing.GetOutput().GetAnnotationsCount(), nil
		}
	}
	return 0, err
}

// request sends some findings. It concludes the run only if none is left to send.
func (run *CheckRun) request(findings, left []record.Finding) checkRequest {
	request := checkRequest{
		Name: run.Name, ExternalID: run.ExternalID, DetailsURL: run.DetailsURL, Status: "in_progress",
		Output:  github.CheckRunOutput{Title: new(markdown.Clip(run.Title, maxTitleBytes)), Summary: &run.Summary},
		Actions: []github.CheckRunAction{},
	}
	if len(left) == 0 && run.Conclusion != "" {
		request.Status, request.Conclusion = "completed", string(run.Conclusion)
	} else if run.Queued {
		request.Status = "queued"
	}
	if button, ok := buttons[run.Button]; ok {
		button.Identifier = string(run.Button)
		request.Actions = append(request.Actions, button)
	}
	for _, f := range findings {
		request.Output.Annotations = append(request.Output.Annotations, annotation(f))
	}
	return request
}

// annotation needs no escaping, since GitHub shows it as plain text.
func annotation(f record.Finding) *github.CheckRunAnnotation {
	level := "notice"
	switch {
	case f.Severity.Blocks():
		level = "failure"
	case f.Severity == record.Medium:
		level = "warning"
	}
	message := cmp.Or(f.Message, f.Rule)
	for _, more := range []string{f.Proof, f.Advice} {
		message = strings.TrimSpace(message + "\n\n" + more)
	}
	line := max(1, f.Line)
	return &github.CheckRunAnnotation{
		Path: new(cmp.Or(f.File, ".github")), StartLine: &line, EndLine: &line, AnnotationLevel: &level,
		Title:   new(markdown.Clip(f.Rule, maxTitleBytes)),
		Message: new(markdown.Clip(message, maxAnnotationBytes)),
	}
}
