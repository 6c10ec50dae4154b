package attack

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// methodVersion is part of every key. Raise it when an agent starts to judge differently.
const methodVersion = "4"

// inputs are what the experiments may depend on. A job's key is a hash of those that it was seen to use.
type inputs struct {
	// request covers the settings and the plan, and event what started the attack.
	request, event string
	files          []inputFile
}

type inputFile struct {
	// hash covers its mode and content.
	name, hash string
	// isOwnWorkflow is set for a workflow that no other can call.
	isOwnWorkflow bool
}

func (c *campaign) listInputs(ctx context.Context) (in inputs, err error) {
	w := c.Workspace
	listing, err := w.Tree.Git().Line(ctx, "ls-tree", "-r", "-z", w.Tree.Commit)
	if err != nil {
		return in, err
	}
	settings, err := json.Marshal(w.Settings)
	base, _ := w.BaseBranch()
	in.request = fmt.Sprint(methodVersion, string(settings), c.Seed, c.Agents, c.Kinds, c.Job, c.run.Plan.Workflow, c.run.Plan.PushOnly, base)
	in.event = fmt.Sprint(w.Trigger, string(w.Event))
	for entry := range strings.SplitSeq(listing, "\x00") {
		hash, name, _ := strings.Cut(entry, "\t")
		isOwnWorkflow := slices.ContainsFunc(slices.Concat(c.Workflows, c.Others), func(w *pipeline.Workflow) bool {
			return w.File.Path == name && w.Trigger("workflow_call") == nil
		})
		in.files = append(in.files, inputFile{name, hash, isOwnWorkflow})
	}
	return in, err
}

var readsEvent = lazy.Regexp(`github\.(event\.|head_ref|actor|triggering_actor)|GITHUB_(EVENT_PATH|HEAD_REF|ACTOR)`)

// of returns the key of a job that opened some files. Where they are not known, it may have opened any.
func (in inputs) of(job *pipeline.Job, read []string) string {
	parts := []string{in.request, definitionOf(job)}
	if jobsInteract(job.Workflow) {
		parts = []string{in.request, job.ID, job.Workflow.File.Text}
	}
	if readsEvent().MatchString(fmt.Sprint(job.Node.Any(), job.Workflow.Env.Any())) {
		parts = append(parts, in.event)
	}
	for _, file := range in.files {
		_, wasRead := slices.BinarySearch(read, file.name)
		// The runner itself reads some files, such as local actions and .nvmrc, which the watcher does not see.
		runnerMayRead := ecosystem.DecidesChecks(file.name) || ecosystem.ListsDependencies(file.name) || strings.HasPrefix(path.Base(file.name), ".") ||
			strings.HasPrefix(file.name, ".github/")
		switch {
		case file.isOwnWorkflow && !wasRead, ecosystem.IsProse(file.name) && !wasRead && len(read) > 0:
		case wasRead || len(read) == 0 || runnerMayRead:
			parts = append(parts, file.name, file.hash)
		default:
			// That a file is there can matter without its being opened, and a new one may be found.
			parts = append(parts, file.name)
		}
	}
	return record.Fingerprint(parts...)
}

// sameIn returns an earlier run's records of a job and of those that it calls, if its inputs are the same now.
func (in inputs) sameIn(earlier *record.Run, job *pipeline.Job) []record.Job {
	own := slices.IndexFunc(earlier.Jobs, func(j record.Job) bool { return j.Workflow == job.Workflow.File.Path && j.ID == job.ID })
	if own < 0 || earlier.Jobs[own].Inputs == "" {
		return nil
	}
	jobs := filter(earlier.Jobs, func(j record.Job) bool { return j.Inputs == earlier.Jobs[own].Inputs })
	if in.of(job, jobs[0].Read) != jobs[0].Inputs {
		return nil
	}
	return jobs
}

// ofWholePipeline covers every file but prose.
func (in inputs) ofWholePipeline() string {
	parts := []string{in.request}
	for _, file := range in.files {
		if !ecosystem.IsProse(file.name) {
			parts = append(parts, file.name, file.hash)
		}
	}
	return record.Fingerprint(parts...)
}
