package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

// defaultTimeout is GitHub's for a job that sets none.
const defaultTimeout = 360 * time.Minute

// state is all that a step sees of the steps before it, apart from the sandbox's files.
type state struct {
	top frame
	// env is the env context, and base the variables that the runner sets beneath it.
	env, base *eval.Object
	// path holds the folders that steps added, the last one first.
	path  []string
	posts []post
	// masks are the pairs that masker replaces.
	masks   []string
	masker  *strings.Replacer
	notes   []string
	caveats []string
	stored  storage
	results []StepResult
	// firstInvention describes the first made-up value that the job used.
	firstInvention string
	// failure explains the first step that failed the job.
	failure diagnosis
	// timeout is the job's own, and timeLeft what remains of that or of the default.
	timeout, timeLeft time.Duration
	fetched           []Handover
	// serial numbers the files of each step.
	serial int
}

func (s state) clone() state {
	s.top.steps, s.env, s.base, s.stored = s.top.steps.With(), s.env.With(), s.base.With(), maps.Clone(s.stored)
	s.path, s.posts, s.masks = slices.Clone(s.path), slices.Clone(s.posts), slices.Clone(s.masks)
	s.notes, s.caveats, s.results = slices.Clone(s.notes), slices.Clone(s.caveats), slices.Clone(s.results)
	s.fetched = slices.Clone(s.fetched)
	return s
}

// A checkpoint is a job as it stood before one of its steps.
type checkpoint struct {
	state    state
	snapshot sandbox.Snapshot
	// stepBegan is when the step before it began.
	stepBegan time.Time
}

// A post is an action's clean-up, which runs after the job's steps.
type post struct {
	name      string
	condition *pipeline.Node
	run       func(ctx context.Context, j *jobRun) error
}

// A jobRun is one leg running in one sandbox.
type jobRun struct {
	state
	*Machine
	leg     *Leg
	options Options
	// current is the job's step that is running.
	current    *activeStep
	background []*backgroundStep
	// askedToolchains are those that its steps set up.
	askedToolchains []toolchain.Toolchain
	// missed are the extras that its steps' output has shown it to lack.
	missed extras
}

// Run runs a leg from its start in a new sandbox. An error means that there is no
// sandbox, that ctx ended or that a hook failed; all else is in the result.
func (w *Workspace) Run(ctx context.Context, leg *Leg, options Options) (*Result, error) {
	return w.run(ctx, leg, nil, options)
}

// Resume runs a leg again from its last snapshot at or before a step. There is
// none after a step that left a process running, so such a step is run again.
func (w *Workspace) Resume(ctx context.Context, earlier *Result, step int, options Options) (*Result, error) {
	for ; step > 0; step-- {
		if from := earlier.checkpoints[step]; from != nil {
			return w.run(ctx, earlier.Leg, from, options)
		}
	}
	return w.run(ctx, earlier.Leg, nil, options)
}

func (w *Workspace) run(ctx context.Context, leg *Leg, from *checkpoint, options Options) (*Result, error) {
	result := &Result{Leg: leg, checkpoints: map[int]*checkpoint{}, options: options}
	if label := foreignPlatform(leg); label != "" {
		result.Reason = fmt.Sprintf("it runs on %s, and the sandbox is Linux; add a Linux leg to have it checked", label)
		return result, nil
	}
	options.Hooks = options.Hooks.filled()
	j := &jobRun{leg: leg, options: options}
	err := j.start(ctx, w, from)
	if j.Machine != nil {
		defer j.close()
	}
	if err == nil {
		err = j.runSteps(ctx, result)
		result.FaultsFired, result.Refused, result.Fetched = j.session.FaultsFired(), j.session.Refused(), j.fetched
		result.missed = j.missedExtras()
		for _, kind := range j.session.Undated() {
			j.note("the %s registry gives no dates, so its later releases were not hidden", kind)
		}
	}
	result.Steps, result.Notes, result.stored = j.results, slices.Concat(j.notes, j.caveats), j.stored
	_, byHook := errors.AsType[hookError](err)
	_, panicked := errors.AsType[*safely.PanicError](err)
	switch {
	case ctx.Err() != nil:
		w.keepIfInterrupted(result)
		return nil, context.Cause(ctx)
	case byHook || panicked || errors.Is(err, sandbox.ErrUnavailable):
		return nil, err
	case err != nil:
		result.Reason = j.mask(err.Error())
	default:
		j.conclude(ctx, result)
	}
	noteLast(ctx, result)
	return result, nil
}

// keepIfInterrupted keeps a job's log if the whole work was stopped, and not just one experiment.
func (w *Workspace) keepIfInterrupted(result *Result) {
	if w.life.Err() == nil {
		return
	}
	result.Reason = "it was interrupted"
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interrupted = append(w.interrupted, result)
}

func (j *jobRun) runSteps(ctx context.Context, result *Result) error {
	for index := len(j.results); index < len(j.leg.Steps); index++ {
		if index > 0 && index == j.options.Steps {
			return nil
		}
		step := j.leg.Steps[index]
		if j.options.Snapshots && index > 0 && doesWork(step) && result.checkpoints[index] == nil {
			if err := j.keepCheckpoint(ctx, result, index); err != nil {
				return err
			}
		}
		wasGreen := !j.top.failed
		j.stepBegan = time.Now()
		if err := j.runJobStep(ctx, index, step); err != nil {
			return err
		}
		for _, control := range step.Then {
			if err := j.control(ctx, control); err != nil {
				return err
			}
		}
		var keys []int
		didWork := doesWork(step) && j.results[index].Conclusion != record.JobSkipped
		if j.options.Snapshots && didWork {
			keys = append(keys, index+1)
		}
		turnedRed := wasGreen && j.top.failed
		if j.options.KeepFailedState && turnedRed {
			keys = append(keys, afterFailure)
		}
		if len(keys) > 0 && j.current.cap == "" {
			if err := j.keepCheckpoint(ctx, result, keys...); err != nil {
				return err
			}
		}
	}
	if err := j.control(ctx, pipeline.Control{All: true}); err != nil {
		return err
	}
	for _, p := range slices.Backward(j.posts) {
		if err := j.runPost(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// doesWork is false for a step that only sets up a tool, or is left out. No snapshot is taken for its sake.
func doesWork(step *pipeline.Step) bool { return !setsUp(step) && leftOut(step) == "" }

// keepCheckpoint keeps the present state under each of some keys.
func (j *jobRun) keepCheckpoint(ctx context.Context, result *Result, keys ...int) error {
	if len(j.background) > 0 {
		return nil
	}
	snapshot, err := j.box.Snapshot(ctx)
	if errors.Is(err, sandbox.ErrBusy) {
		return nil
	} else if err != nil {
		return err
	}
	j.workspace.mu.Lock()
	defer j.workspace.mu.Unlock()
	j.workspace.snapshots = append(j.workspace.snapshots, snapshot)
	for _, key := range keys {
		result.checkpoints[key] = &checkpoint{state: j.clone(), snapshot: snapshot, stepBegan: j.stepBegan}
	}
	return nil
}

func (j *jobRun) conclude(ctx context.Context, result *Result) {
	x := j.expander(ctx, &j.top, nil)
	result.outputs = &eval.Object{}
	for name, value := range x.texts(j.leg.Job.Outputs).All {
		if text := eval.Text(value); j.mask(text) == text {
			result.outputs.Set(name, value)
		} else {
			result.Notes = append(result.Notes, fmt.Sprintf("its output %s holds a masked value, so it was dropped, as on GitHub", name))
		}
	}
	j.noteInventions(x.inventions)
	result.invention = j.firstInvention
	switch {
	case j.top.failed && j.failure.cause != NoCause:
		result.Reason, result.Cause = j.failure.reason, j.failure.cause
	case j.top.failed:
		result.Conclusion, result.Reason = record.JobFailure, j.failure.reason
	case x.err != nil:
		result.Conclusion, result.Reason = record.JobFailure, "its outputs could not be computed: "+x.err.Error()
	default:
		result.Conclusion, result.Reason = record.JobSuccess, strings.Join(result.Notes, "; ")
	}
}

// note records a way in which the run differs from one on GitHub.
func (j *jobRun) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.notes, text) {
		j.notes = append(j.notes, text)
	}
}
