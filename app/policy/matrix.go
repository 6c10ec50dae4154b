package policy

import (
	"cmp"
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

// A declaredJob is what a workflow's file says of a job.
type declaredJob struct {
	// name is its id where it has no other, and tolerated the text of its continue-on-error.
	name, tolerated string
}

func declaredJobs(workflow []byte) (jobs []declaredJob) {
	// Decoding into a struct would compare every pair of keys, which a hostile file can make very costly.
	var document yaml.Node
	if err := yaml.Unmarshal(workflow, &document); err != nil || len(document.Content) == 0 {
		return nil
	}
	entries := member(document.Content[0], "jobs").Content
	for i := 0; i+1 < len(entries); i += 2 {
		job := entries[i+1]
		jobs = append(jobs, declaredJob{cmp.Or(member(job, "name").Value, entries[i].Value), member(job, "continue-on-error").Value})
	}
	return jobs
}

// jobsToRepair puts last the jobs that GitHub shows as failed although continue-on-error let them. Where an
// expression decides that for each leg, the other legs follow too, since the first may be a tolerated one.
func jobsToRepair(failed []forge.Job, declared []declaredJob) []forge.Job {
	var names []string
	tolerated := map[string]string{}
	for _, job := range declared {
		names, tolerated[job.name] = append(names, job.name), job.tolerated
	}
	chosen := oneLegEach(failed, names)
	var first, others, last []forge.Job
	for _, leg := range chosen {
		if tolerated[jobOfLeg(leg.Name, names)] == "true" {
			last = append(last, leg)
		} else {
			first = append(first, leg)
		}
	}
	for _, leg := range failed {
		if strings.Contains(tolerated[jobOfLeg(leg.Name, names)], "${{") && !slices.Contains(chosen, leg) {
			others = append(others, leg)
		}
	}
	return slices.Concat(first, others, last)
}

// member returns a mapping's value for a key, or an empty node.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}
