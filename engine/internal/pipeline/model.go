package pipeline

import (
	"path"
	"strings"
	"sync"
)

// Platform is the CI service that a workflow was written for.
type Platform uint8

// The platforms.
const (
	GitHub Platform = iota
	GitLab
)

// Workflow is a GitHub workflow, or a GitLab pipeline with all that it includes.
// Here and below, a nil node is an absent key, and any node may be a string with
// an expression where a mapping, list or number usually stands.
type Workflow struct {
	Platform Platform
	File     *File
	Root     *Node

	Name        *Node
	Triggers    []*Trigger
	Env         *Node
	Defaults    Defaults
	Permissions *Node
	Concurrency *Node
	Jobs        []*Job
	// Includes are GitLab's include entries, from every file of the pipeline.
	Includes []*Node
	// Interpolations are the inputs that GitLab pasted into scripts.
	Interpolations []Interpolation

	// Errors are the parts that could not be read. A job or step that has one is
	// kept as far as it was understood, and its job's Err is set.
	Errors []*Error

	// waiting has, for a job's id in lower case, the indexes of the jobs that need it.
	waiting map[string][]int32
	indexed sync.Once
}

// Trigger is one event under `on`.
type Trigger struct {
	Pos
	Event string
	// Config is all that stands under the event.
	Config *Node

	Types                    []string
	Branches, BranchesIgnore []string
	Tags, TagsIgnore         []string
	Paths, PathsIgnore       []string

	// Inputs are those of workflow_dispatch and workflow_call.
	Inputs []*Input
	// Outputs and Secrets are those of workflow_call.
	Outputs []*Output
	Secrets []*Input
}

// Input is a declared input or secret.
type Input struct {
	Pos
	Name string
	// Type is string unless declared as boolean, number, choice or environment.
	Type     string
	Default  *Node
	Required bool
	Options  []string
}

// Output is a declared output of an action or reusable workflow.
type Output struct {
	Name  string
	Value *Node
}

// Defaults are the values under `defaults.run`.
type Defaults struct{ Shell, WorkingDirectory *Node }

// Job is one job. Its place is that of its key.
type Job struct {
	Pos
	Workflow *Workflow
	Node     *Node
	// Err is set when a part of the job could not be read. Such a job must not be run.
	Err *Error

	ID              string
	Name            *Node
	Needs           []string
	If              *Node
	RunsOn          *Node
	Environment     *Node
	Permissions     *Node
	Concurrency     *Node
	Strategy        Strategy
	Container       *Container
	Services        []*Container
	Env             *Node
	Defaults        Defaults
	Outputs         *Node
	TimeoutMinutes  *Node
	ContinueOnError *Node
	Steps           []*Step

	// Uses, With and Secrets are those of a call of a reusable workflow.
	// Secrets is a mapping or the string "inherit".
	Uses    *Uses
	With    *Node
	Secrets *Node

	// Rules and Artifacts are GitLab's, as written.
	Rules     *Node
	Artifacts *Node
}

// Strategy is a job's `strategy`. Node is the whole, which may be one expression.
type Strategy struct{ Node, Matrix, FailFast, MaxParallel *Node }

// Container is a job's container or one of its services.
type Container struct {
	// Name is a service's key.
	Name string
	Node *Node

	Image, Credentials, Env, Ports, Volumes, Options *Node
}

// Step is one step of a job or composite action. It has either Uses or Run.
type Step struct {
	Pos
	Node *Node
	// Index counts from 0.
	Index int

	ID               string
	Name             *Node
	If               *Node
	Uses             *Uses
	With             *Node
	Run              *Node
	Shell            *Node
	WorkingDirectory *Node
	Env              *Node
	TimeoutMinutes   *Node
	ContinueOnError  *Node

	// Background lets the steps after it start at once.
	Background bool
	// Then are the waits and cancels that come between it and the next step.
	Then []Control
}

// Control waits for background steps, or cancels them: those with these IDs, or all.
type Control struct {
	IDs         []string
	All, Cancel bool
}

// Action is an action.yml.
type Action struct {
	File *File
	Root *Node

	Name    *Node
	Inputs  []*Input
	Outputs []*Output
	Runs    Runs
	Errors  []*Error
}

// Runs says how an action runs.
type Runs struct {
	// Using is composite, docker, node20 and so on, in lower case.
	Using           string
	Main, Pre, Post string
	PreIf, PostIf   *Node

	Image, Entrypoint, Args, Env *Node

	Steps []*Step
}

// Trigger returns the trigger for an event, or nil.
func (w *Workflow) Trigger(event string) *Trigger {
	for _, trigger := range w.Triggers {
		if trigger.Event == event {
			return trigger
		}
	}
	return nil
}

// Job returns the job with this id, or nil.
func (w *Workflow) Job(id string) *Job {
	for _, job := range w.Jobs {
		if strings.EqualFold(job.ID, id) {
			return job
		}
	}
	return nil
}

// Dependents returns the jobs that wait for this one, directly or not.
func (j *Job) Dependents() []*Job {
	w := j.Workflow
	w.indexed.Do(func() {
		w.waiting = map[string][]int32{}
		for i, job := range w.Jobs {
			for _, need := range job.Needs {
				need = strings.ToLower(need)
				w.waiting[need] = append(w.waiting[need], int32(i))
			}
		}
	})
	found, seen := []*Job{j}, make([]bool, len(w.Jobs))
	for i := 0; i < len(found); i++ {
		for _, next := range w.waiting[strings.ToLower(found[i].ID)] {
			if !seen[next] && w.Jobs[next] != j {
				found, seen[next] = append(found, w.Jobs[next]), true
			}
		}
	}
	return found[1:]
}

// Title is the name that GitHub shows for a step, before expressions are filled in.
func (s *Step) Title() string {
	switch {
	case s.Name.Text() != "":
		return s.Name.Text()
	case s.Uses != nil:
		return "Run " + s.Uses.Node.Text()
	default:
		first, _, _ := strings.Cut(strings.TrimSpace(s.Run.Text()), "\n")
		return "Run " + first
	}
}

// Dir is the folder that holds the action.
func (a *Action) Dir() string { return path.Dir(a.File.Path) }
