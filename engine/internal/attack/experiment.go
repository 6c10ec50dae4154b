package attack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A kind is a family of faults. Fitness is kept for each.
type kind struct {
	name  string
	agent record.Agent
	// rule is that of its findings.
	rule string
	// variants are the parameters that it can take. The first is the default.
	variants []string
}

// An experiment is one fault that an agent means to inject into one job.
type experiment struct {
	kind *kind
	job  *pipeline.Job
	// caller, when set, is the job of the top workflow through which that one is reached.
	caller *pipeline.Job
	// fault reads the same in every run, since it identifies the experiment.
	fault   string
	variant string
	// cost is roughly how long a try takes.
	cost time.Duration
	try  func(ctx context.Context, variant string) (observation, error)
	// whole is set when it asks the whole pipeline, and againstBase when it rests on what the base's attack saw.
	whole, againstBase bool
	// tests are the base's, which a replay needs.
	tests []record.TestResult
}

func (e experiment) id() string {
	return record.Fingerprint(e.kind.name, e.job.Workflow.File.Path, e.job.ID, e.fault)[:8]
}

// An observation is what one try showed.
type observation struct {
	verdict record.Verdict
	reason  string
	// notApplicable is set when the job turned out to offer nothing to inject the fault into.
	notApplicable bool

	// The rest is set when the pipeline broke.
	finding finding
	// tests are those that it is about, where they were narrowed down.
	tests suspects
	// log is that of the run that showed it. It defaults to the last run of the try.
	log string
	// recheck runs the same steps with no fault, where the pipeline broke by going
	// red. If they are not green, a flaky test is the likelier cause.
	recheck func(context.Context) (green bool, err error)
	// explain, when set, spends more runs on a better message once the finding is sure.
	explain func(context.Context) (message string, err error)
	// weigh, when set, spends more runs on the severity.
	weigh func(context.Context, *finding) error
}

// A finding is what an agent knows of the fault that it proved.
type finding struct {
	// rule, when set, replaces the kind's.
	rule            string
	severity        record.Severity
	at              pipeline.Pos
	message, advice string
	// job, when set, is the one at fault where that is not the experiment's.
	job *pipeline.Job
	// group, when set, makes one finding of all that share it, in any job.
	group string
}

func held(format string, args ...any) observation {
	return observation{verdict: record.Held, reason: fmt.Sprintf(format, args...)}
}

func inconclusive(format string, args ...any) observation {
	return observation{reason: fmt.Sprintf(format, args...)}
}

func broke(f finding, format string, args ...any) observation {
	return observation{verdict: record.Broke, reason: fmt.Sprintf(format, args...), finding: f}
}

var notApplicable = observation{notApplicable: true}

// An outcome is an experiment's entry in the record, with what it proved.
type outcome struct {
	entry record.Experiment
	observation
}

// conduct tries an experiment, and makes sure of it if the pipeline broke.
func (e experiment) conduct(ctx context.Context) (outcome, error) {
	began := time.Now()
	ctx, lastLog := runner.WithLastLog(ctx)
	seen, err := e.observe(ctx, lastLog)
	if errors.Is(err, errExplained) {
		seen, err = notApplicable, nil
	}
	// The deadline turns a running job red, which would look as if it had held. Only a finished proof outlasts it.
	proved := err == nil && seen.verdict == record.Broke
	outOfBudget := errors.Is(context.Cause(ctx), errBudget) && !proved
	if outOfBudget {
		seen, err = inconclusive("%v", errBudget), nil
	}
	entry := e.entry(seen)
	entry.Seconds, entry.OutOfBudget = record.Seconds(time.Since(began)), outOfBudget
	return outcome{entry, seen}, err
}

func (e experiment) entry(seen observation) record.Experiment {
	entry := record.Experiment{
		ID: e.id(), Kind: e.kind.name, Variant: e.variant, Agent: e.kind.agent, Workflow: e.job.Workflow.File.Path, Job: e.job.ID,
		Fault: e.fault, Verdict: seen.verdict, Reason: seen.reason, Log: endOf(seen.log),
		WholePipeline: e.whole, AgainstBase: e.againstBase,
	}
	if e.tests != nil {
		entry.Tests = &e.tests
	}
	return entry
}

func (e experiment) observe(ctx context.Context, lastLog func() string) (seen observation, err error) {
	// What a sandbox returns is untrusted, and one bug in reading it must not end a whole server.
	defer func() {
		if bug := recover(); bug != nil {
			seen, err = inconclusive("Pipeproof has a bug: %v", bug), nil
		}
	}()
	if ctx.Err() != nil {
		return seen, context.Cause(ctx)
	}
	if seen, err = e.try(ctx, e.variant); err != nil || seen.verdict != record.Broke {
		return seen, err
	}
	seen.log = cmp.Or(seen.log, lastLog())
	return e.confirm(ctx, seen)
}

func (e experiment) confirm(ctx context.Context, seen observation) (observation, error) {
	repeat, err := e.try(ctx, e.variant)
	if err != nil || repeat.verdict != record.Broke {
		return inconclusive("once, %s, but on the repeat %s", seen.reason, repeat.reason), err
	}
	if seen.recheck != nil {
		if green, err := seen.recheck(ctx); err != nil || !green {
			return inconclusive("%s, but it then failed with no fault too, so it may be flaky", seen.reason), err
		}
	}
	if seen.explain != nil {
		// The finding stands without the better message, also when the budget ends here.
		if message, err := seen.explain(ctx); err == nil && message != "" && ctx.Err() == nil {
			seen.finding.message = message
		}
	}
	if weighed := seen.finding; seen.weigh != nil && seen.weigh(ctx, &weighed) == nil && ctx.Err() == nil {
		seen.finding = weighed
	}
	return seen, nil
}

// progress returns a function that tells of each outcome as it comes.
func (c *campaign) progress(total int) func(outcome) {
	var done atomic.Int32
	return func(o outcome) {
		if n := done.Add(1); !o.notApplicable && !o.entry.OutOfBudget {
			c.Workspace.Progress(fmt.Sprintf("[%d/%d] %s, job %s: %s: %s", n, total, o.entry.Agent, o.entry.Job, o.entry.Fault, o.verdict))
		}
	}
}

// A shared value is worked out by the first experiment that needs it.
type shared[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (s *shared[T]) get(work func() (T, error)) (T, error) {
	s.once.Do(func() { s.value, s.err = work() })
	return s.value, s.err
}

// maxLog bounds what a record keeps of one log.
const maxLog = 64 << 10

// endOf keeps the last whole lines of a log, where a failure is.
func endOf(log string) string {
	if len(log) > maxLog {
		_, log, _ = strings.Cut(log[len(log)-maxLog:], "\n")
	}
	return log
}
