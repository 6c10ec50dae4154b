package preview

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// Passed reports whether no check failed, or when jobs were run, whether a fix
// was opened.
func (r *Result) Passed() bool {
	if r.Jobs != nil {
		return len(r.PullRequests) > 0
	}
	return !slices.ContainsFunc(r.CheckRuns, func(run fakehub.CheckRun) bool { return run.Conclusion == "failure" })
}

// Print writes an account of the result for a terminal.
func (r *Result) Print(w io.Writer) error {
	var out strings.Builder
	part := func(heading, body string) {
		fmt.Fprintf(&out, "== %s\n\n", heading)
		for line := range strings.Lines(strings.TrimRight(body, "\n") + "\n\n") {
			out.WriteString(strings.TrimRight("   "+line, " \n") + "\n")
		}
	}
	if r.Jobs != nil {
		part("The pull request's own CI", describeJobs(r.Jobs))
	}
	for _, run := range r.CheckRuns {
		part(fmt.Sprintf("Check %s: %s", run.Name, cmp.Or(run.Conclusion, run.Status)), run.Title+"\n\n"+markdown.Plain(run.Summary))
	}
	for _, comment := range r.Comments {
		part("Comment", markdown.Plain(comment.Body))
	}
	for _, comment := range r.ReviewComments {
		part(fmt.Sprintf("Suggestion on %s:%d", comment.Path, comment.Line), markdown.Plain(comment.Body))
	}
	for _, pull := range r.PullRequests {
		part(fmt.Sprintf("Draft pull request from %s into %s", pull.Head, pull.Base), pull.Title+"\n\n"+markdown.Plain(pull.Body)+"\n\n"+pull.Patch)
	}
	part("Also sent", r.describeRest())
	_, err := io.WriteString(w, strings.Map(withoutControls, out.String()))
	return err
}

// withoutControls keeps a repository's text from driving the terminal.
func withoutControls(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return -1
	}
	return r
}

func describeJobs(jobs []record.Job) string {
	var out strings.Builder
	for _, job := range jobs {
		fmt.Fprintln(&out, strings.TrimSuffix(fmt.Sprintf("%s, job %s: %s: %s", job.Workflow, job.Name, job.Conclusion, job.Reason), ": "))
	}
	if !slices.ContainsFunc(jobs, func(job record.Job) bool { return job.Conclusion == record.JobFailure }) {
		out.WriteString("No job failed, so there is nothing to repair.\n")
	}
	return out.String()
}

func (r *Result) describeRest() string {
	var out strings.Builder
	for _, run := range r.CheckRuns {
		if n := len(run.Annotations); n > 0 {
			fmt.Fprintf(&out, "%s on %s\n", markdown.Count(n, "annotation"), run.Name)
		}
	}
	for _, upload := range r.SARIFUploads {
		fmt.Fprintf(&out, "SARIF for %s, with %s\n", upload.Ref, markdown.Count(upload.Results, "result"))
	}
	uses := map[string]int{}
	for _, token := range r.Tokens {
		var granted []string
		for name, level := range token.Permissions {
			if name != "metadata" || len(token.Permissions) == 1 {
				granted = append(granted, name+": "+level)
			}
		}
		slices.Sort(granted)
		uses[strings.Join(granted, ", ")]++
	}
	for _, granted := range slices.Sorted(maps.Keys(uses)) {
		fmt.Fprintf(&out, "%s for %s\n", markdown.Count(uses[granted], "token request"), granted)
	}
	return out.String()
}
