package fakehub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"
)

const (
	maxSummaryBytes      = 65535
	maxAnnotations       = 50 // in one request
	maxAnnotationBytes   = 64 << 10
	maxAnnotationTitle   = 255
	maxActions           = 3
	maxActionLabel       = 20
	maxActionDescription = 40
	maxActionIdentifier  = 20
	statusCompleted      = "completed"
)

// CheckRun is a check run as the App left it.
type CheckRun struct {
	ID          int64        `json:"-"`
	ExternalID  string       `json:"-"`
	DetailsURL  string       `json:"-"`
	Name        string       `json:"name"`
	Commit      string       `json:"commit"`
	Status      string       `json:"status"`
	Conclusion  string       `json:"conclusion"`
	Title       string       `json:"title"`
	Summary     string       `json:"summary"`
	Annotations []Annotation `json:"annotations"`
	Actions     []Action     `json:"actions,omitempty"`
}

// Annotation is a check run's note on a line.
type Annotation struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Level     string `json:"annotation_level"`
	Title     string `json:"title"`
	Message   string `json:"message"`
}

// Action is a button on a check run.
type Action struct {
	Label       string `json:"label"`
	Description string `json:"description"`
	Identifier  string `json:"identifier"`
}

type checkRequest struct {
	Name, Status, Conclusion string
	HeadSHA                  string `json:"head_sha"`
	ExternalID               string `json:"external_id"`
	DetailsURL               string `json:"details_url"`
	Actions                  []Action
	Output                   struct {
		Title, Summary, Text string
		Annotations          []Annotation
	}
}

// problem names the limit that a request breaks, if any.
func (r checkRequest) problem() string {
	longer := func(text string, limit int) bool { return utf8.RuneCountInString(text) > limit }
	badAnnotation := func(a Annotation) bool {
		return a.Path == "" || a.Message == "" || a.StartLine < 1 || a.EndLine < a.StartLine ||
			len(a.Message) > maxAnnotationBytes || longer(a.Title, maxAnnotationTitle)
	}
	badAction := func(a Action) bool {
		return longer(a.Label, maxActionLabel) || longer(a.Description, maxActionDescription) || longer(a.Identifier, maxActionIdentifier)
	}
	switch {
	case r.Status == statusCompleted && r.Conclusion == "":
		return "A completed check run needs a conclusion."
	case max(len(r.Output.Summary), len(r.Output.Text)) > maxSummaryBytes:
		return fmt.Sprintf("Only %d characters are allowed.", maxSummaryBytes)
	case len(r.Output.Annotations) > maxAnnotations:
		return fmt.Sprintf("No more than %d annotations are allowed.", maxAnnotations)
	case slices.ContainsFunc(r.Output.Annotations, badAnnotation):
		return "An annotation is invalid."
	case len(r.Actions) > maxActions || slices.ContainsFunc(r.Actions, badAction):
		return "The actions are invalid."
	}
	return ""
}

func (run *CheckRun) apply(r checkRequest) {
	run.Name = cmp.Or(r.Name, run.Name)
	run.ExternalID = cmp.Or(r.ExternalID, run.ExternalID)
	run.DetailsURL = cmp.Or(r.DetailsURL, run.DetailsURL)
	run.Status = cmp.Or(r.Status, run.Status)
	if r.Conclusion != "" {
		run.Status, run.Conclusion = statusCompleted, r.Conclusion
	}
	run.Title = cmp.Or(r.Output.Title, run.Title)
	run.Summary = cmp.Or(r.Output.Summary, run.Summary)
	// Updates append, so a repeated request repeats its annotations.
	run.Annotations = append(run.Annotations, r.Output.Annotations...)
	if r.Actions != nil {
		run.Actions = r.Actions
	}
}

func createCheckRun(c *call) reply {
	var request checkRequest
	if !c.decode(&request) {
		return badJSON()
	}
	if problem := request.problem(); problem != "" {
		return invalid("%s", problem)
	}
	if !c.repo.hasCommit(c.Context(), request.HeadSHA) {
		return invalid("No commit found for SHA: %s", request.HeadSHA)
	}
	run := &CheckRun{ID: c.repo.hub.nextID(), Commit: request.HeadSHA, Status: "queued", Annotations: []Annotation{}}
	run.apply(request)
	c.repo.checkRuns = append(c.repo.checkRuns, run)
	return reply{http.StatusCreated, c.repo.checkRunJSON(run)}
}

func (r *Repo) checkRun(id int64) *CheckRun {
	return find(r.checkRuns, func(run *CheckRun) bool { return run.ID == id })
}

func getCheckRun(c *call) reply {
	run := c.repo.checkRun(c.number("check_run_id"))
	if run == nil {
		return notFound()
	}
	return reply{http.StatusOK, c.repo.checkRunJSON(run)}
}

func updateCheckRun(c *call) reply {
	run := c.repo.checkRun(c.number("check_run_id"))
	if run == nil {
		return notFound()
	}
	var request checkRequest
	if !c.decode(&request) {
		return badJSON()
	}
	if problem := request.problem(); problem != "" {
		return invalid("%s", problem)
	}
	if !c.repo.hub.options.Unkind.FrozenChecks || run.Status != statusCompleted || request.Conclusion == run.Conclusion {
		run.apply(request)
	}
	return reply{http.StatusOK, c.repo.checkRunJSON(run)}
}

func listCheckRuns(c *call) reply {
	query, seen := c.URL.Query(), map[string]bool{}
	newestFirst := slices.Clone(c.repo.checkRuns)
	slices.Reverse(newestFirst)
	runs := filter(newestFirst, func(run *CheckRun) bool {
		if run.Commit != c.PathValue("ref") || run.Name != cmp.Or(query.Get("check_name"), run.Name) {
			return false
		}
		keep := query.Get("filter") == "all" || !seen[run.Name]
		seen[run.Name] = true
		return keep
	})
	return reply{http.StatusOK, object{"total_count": len(runs), "check_runs": page(c, runs, c.repo.checkRunJSON)}}
}

func (r *Repo) checkRunJSON(run *CheckRun) object {
	url := r.url(fmt.Sprint("/check-runs/", run.ID))
	return object{
		"id": run.ID, "node_id": fmt.Sprint(run.ID), "name": run.Name, "head_sha": run.Commit, "external_id": run.ExternalID,
		"status": run.Status, "conclusion": orNull(run.Conclusion), "started_at": nil, "completed_at": nil,
		"url": url, "html_url": r.webURL(fmt.Sprint("/runs/", run.ID)), "details_url": orNull(run.DetailsURL),
		"check_suite": nil, "app": r.hub.appJSON(), "pull_requests": []object{},
		"output": object{
			"title": orNull(run.Title), "summary": orNull(run.Summary), "text": nil,
			"annotations_count": len(run.Annotations), "annotations_url": url + "/annotations",
		},
	}
}
