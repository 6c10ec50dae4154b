package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/app/forge"
)

// maxWorkflowBytes bounds what is parsed here. In a longer file, later jobs' names go unread.
const maxWorkflowBytes = 256 << 10

// oneLegEach keeps one failed leg of each matrix, and prefers a leg that a Linux sandbox can run.
// declared holds the names that the workflow gives its jobs.
func oneLegEach(failed []forge.Job, declared []string) []forge.Job {
	var runnable, others []forge.Job
	for _, job := range failed {
		name := strings.ToLower(job.Name)
		if strings.Contains(name, "windows") || strings.Contains(name, "macos") {
			others = append(others, job)
		} else {
			runnable = append(runnable, job)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(runnable, others...), func(leg forge.Job) bool {
		job := jobOfLeg(leg.Name, declared)
		repeated := seen[job]
		seen[job] = true
		return repeated
	})
}

// jobOfLeg returns a name without its matrix's values. GitHub calls a leg "job (values)", and a
// called workflow's job "caller / job". A job's own name may have brackets too, as in "test (unit)".
func jobOfLeg(shown string, declared []string) string {
	own := ""
	for _, name := range declared {
		begins := shown == name || strings.HasPrefix(shown, name+" (") || strings.HasPrefix(shown, name+" / ")
		if begins && len(name) > len(own) {
			own = name
		}
	}
	rest, _, _ := strings.Cut(shown[len(own):], " (")
	return own + rest
}

// declaredJobNames lists the `name` of a workflow's jobs. It lists none if the file cannot be read.
func declaredJobNames(workflow []byte) []string {
	var parsed struct {
		Jobs map[string]struct{ Name string }
	}
	if err := yaml.Unmarshal(workflow, &parsed); err != nil {
		return nil
	}
	var names []string
	for _, job := range parsed.Jobs {
		names = append(names, job.Name)
	}
	return names
}
