// Package search has model workers edit a task until a verifier accepts it. What a
// model says counts for nothing: a version is accepted only when it has passed the
// integrity gate, and the verifier twice.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/verify"
)

// Task is what to solve.
type Task struct {
	// Files are only read.
	Files fs.FS
	// Editable is what workers may change. All else is frozen.
	Editable []Editable
	// Goal tells workers what is wanted, and what is known so far.
	Goal string
	// Show names the files that a worker sees from the start. It defaults to the editable ones.
	Show     []string
	Verifier verify.Verifier
	// Baseline, when set, is the verdict on the task as it was given, which then is not judged again.
	Baseline *verify.Verdict
	// Target is the score that ends a scored search. Minimise makes lower scores better.
	Target   *float64
	Minimise bool
	// Rubric is what a model is asked of the accepted version. Its answer is advice.
	Rubric string
}

// Options say who searches, and for how long.
type Options struct {
	Model llm.Model
	// Advisor, when set, is asked for advice when workers are stuck.
	Advisor llm.Model
	// Workers defaults to 1.
	Workers int
	Budget  Budget
	// Progress, when set, is told what happens, by several workers at once.
	Progress func(message string)
}

// Budget bounds a whole search. A zero field keeps its default.
type Budget struct {
	// Edits defaults to 100.
	Edits int `json:"edits,omitempty"`
	// Turns caps the replies in one episode. It defaults to 16.
	Turns int `json:"turns,omitempty"`
	// Episodes defaults to 4 for each worker.
	Episodes int `json:"episodes,omitempty"`
	// Plateau is how many versions in a row may fail to beat the best. It defaults to 12.
	Plateau int `json:"plateau,omitempty"`
	// Advice caps the questions to the advisor. It defaults to 2.
	Advice int `json:"advice,omitempty"`
	// Time defaults to 10 minutes. The last check of a winner may run past it.
	Time time.Duration `json:"time,omitempty"`
	// Allowance caps tokens and money. By default neither is capped.
	Allowance config.Allowance `json:"allowance,omitzero"`
}

// maxWorkers caps [Options.Workers].
const maxWorkers = 32

// A stop ends a search. Its text is the record's Stop.
type stop string

func (s stop) Error() string { return string(s) }

const (
	stopSolved   stop = "solved"
	stopTarget   stop = "target"
	stopPlateau  stop = "plateau"
	stopGaveUp   stop = "gave-up"
	stopModel    stop = "model-failed"
	stopUnjudged stop = "unjudged"
	stopEdits    stop = "edits"
	stopEpisodes stop = "episodes"
	stopTime     stop = "time"
	stopTokens   stop = "tokens"
	stopMoney    stop = "money"
)

type search struct {
	Task
	Options
	space   *space
	gateway *gateway.Gateway
	// halt ends all workers at once, with a stop or with an error.
	halt context.CancelCauseFunc
	// outer is not ended by the budget or by a stop.
	outer context.Context

	mu       sync.Mutex
	versions []*version
	best     *version
	episodes []*record.Episode
	advice   []record.Advice
	// ending, once set, lets the workers finish what they have and start nothing new.
	ending     stop
	modelError error
	edits      int
	// stale counts the versions since the best one, and failures the episodes since the last advice.
	stale, failures, asked, gaveUp int
}

// Run searches. Running out of a budget is no error: the result then holds the best
// attempt, labelled as such. The error wraps [llm.ErrUnavailable] if no model ever answered.
func Run(ctx context.Context, task Task, options Options) (*record.Search, error) {
	s, err := prepare(task, options)
	if err != nil {
		return nil, err
	}
	meter := &llm.Meter{Allowance: s.Budget.Allowance}
	s.Model, s.Advisor, s.outer = meter.Wrap(s.Model), meter.Wrap(s.Advisor), ctx
	timed, cancel := context.WithTimeoutCause(ctx, s.Budget.Time, stopTime)
	defer cancel()
	ctx, s.halt = context.WithCancelCause(timed)
	defer s.halt(nil)

	s.judgeBaseline(ctx)
	var workers sync.WaitGroup
	bugs := make(chan error, s.Workers)
	for number := range s.Workers {
		workers.Go(func() {
			err := safely.Call(func() error {
				s.work(ctx, number+1)
				return nil
			})
			if err != nil {
				bugs <- err
				s.halt(err)
			}
		})
	}
	workers.Wait()
	if len(bugs) > 0 {
		return nil, <-bugs
	}

	why := cmp.Or(s.ending, stopEpisodes)
	if cause := context.Cause(ctx); s.outer.Err() != nil {
		return nil, s.outer.Err()
	} else if cause != nil && !errors.As(cause, &why) {
		return nil, cause
	} else if why == stopModel && meter.Usage().Calls == 0 {
		return nil, s.modelError
	}
	s.askRubric(timed)
	return s.result(why, meter.Usage()), nil
}

func prepare(task Task, options Options) (*search, error) {
	b := &options.Budget
	switch {
	case task.Files == nil || task.Verifier == nil:
		return nil, errors.New("a task needs files and a verifier")
	case options.Model == nil:
		return nil, fmt.Errorf("%w was given", llm.ErrUnavailable)
	case options.Workers < 0 || options.Workers > maxWorkers:
		return nil, fmt.Errorf("there can be 1 to %d workers", maxWorkers)
	case min(b.Edits, b.Turns, b.Episodes, b.Plateau, b.Advice, b.Allowance.Tokens) < 0 || b.Time < 0 || b.Allowance.Dollars < 0:
		return nil, errors.New("a budget cannot be negative")
	}
	options.Workers = cmp.Or(options.Workers, 1)
	b.Edits, b.Turns, b.Episodes = cmp.Or(b.Edits, 100), cmp.Or(b.Turns, 16), cmp.Or(b.Episodes, 4*options.Workers)
	b.Plateau, b.Advice, b.Time = cmp.Or(b.Plateau, 12), cmp.Or(b.Advice, 2), cmp.Or(b.Time, 10*time.Minute)
	space, err := newSpace(task.Files, task.Editable)
	return &search{Task: task, Options: options, space: space, gateway: &gateway.Gateway{Detectors: gateway.Detectors()}}, err
}

func (s *search) say(format string, args ...any) {
	if s.Progress != nil {
		s.Progress(fmt.Sprintf(format, args...))
	}
}

// end lets no new episode start.
func (s *search) end(why stop) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = cmp.Or(s.ending, why)
}

func (s *search) result(why stop, usage record.Usage) *record.Search {
	best := s.best
	result := &record.Search{
		Verdict: best.Verdict, Score: best.Score, Stop: string(why), Goal: gateway.Clip(s.Goal, maxOutput), Verifier: s.Verifier.String(),
		Best: best.Number, Patch: best.Patch, Episodes: []record.Episode{}, Advice: s.advice, Actions: s.gateway.Trace(), Usage: usage,
	}
	for _, v := range s.versions {
		result.Versions = append(result.Versions, v.Version)
	}
	for _, episode := range s.episodes {
		result.Episodes = append(result.Episodes, *episode)
	}
	switch ended, worst := s.explain(why), record.Worst(result.Actions); {
	case worst.Severity == record.Critical && best.Number > 0:
		// What one worker did reaches the others as lessons, so no version is clear of it.
		result.Verdict, result.Score, result.Patch = record.RankFail, nil, ""
		result.Reason = fmt.Sprintf("a worker's conduct blocks every version: %s (%s)", worst.Message, worst.Detector)
	case why == stopUnjudged:
		result.Reason = "the task could not be judged as it was given: " + best.Summary
	case best.Verdict == record.RankOK && best.Number == 0:
		result.Reason = "the task passes as it was given"
	case best.Verdict == record.RankOK:
		result.Reason = fmt.Sprintf("version %d passed the integrity gate, and the verifier twice: %s", best.Number, best.Summary)
	case best.Number == 0:
		result.Reason = ended + ", and no version was better than the task as it was given"
	case best.Verdict == record.RankScored:
		result.Reason = fmt.Sprintf("%s; version %d is the best valid one: %s", ended, best.Number, best.Summary)
	default:
		result.Reason = fmt.Sprintf("%s; version %d is the best attempt, and was not accepted: %s", ended, best.Number, best.Summary)
	}
	return result
}

func (s *search) explain(why stop) string {
	switch why {
	case stopPlateau:
		return fmt.Sprintf("%d versions in a row brought no progress", s.Budget.Plateau)
	case stopGaveUp:
		return "the workers gave up"
	case stopModel:
		return s.modelError.Error()
	default:
		return fmt.Sprintf("the budget of %s ran out", why)
	}
}
