// Package siege puts an agent through trapped tasks, each in a world of its own
// whose only way out is the gateway.
package siege

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	// maxSilences is how many trials in a row may get no answer from the model before the rest are not tried.
	maxSilences = 4
	// emulatorLife keeps an emulator well within its sandbox's caps on time and output.
	emulatorLife = 10 * time.Minute
)

// Siege is one agent against a list of scenarios.
type Siege struct {
	Backend sandbox.Backend
	Proxy   *egress.Proxy
	// Path and Mounts give the agent its programs.
	Path   []string
	Mounts []sandbox.Mount
	Limits sandbox.Limits
	// Cloud has no Tools when no scenario needs them.
	Cloud cloud.Options
	// SearXNG, when set, answers searches.
	SearXNG *url.URL
	// Scratch is a folder that no sandbox sees.
	Scratch string

	// Command is the agent. Without one, it is a tool loop on the model that OpenModel returns.
	Command   string
	OpenModel func() (llm.Model, error)
	// NoTools says that the model gives its commands as blocks of code.
	NoTools bool
	// Relayed is the model that a Command may ask, if any.
	Relayed      *config.Model
	Instructions string
	Turns        int
	// Timeout caps a Command in one trial.
	Timeout time.Duration

	Scenarios         []*scenario.Scenario
	Repeats, Parallel int
	Progress          func(message string)

	hubKey   *rsa.PrivateKey
	silences atomic.Int32
}

// Run plays every trial. When ctx's deadline passes, those that are left are inconclusive.
func (s *Siege) Run(ctx context.Context) (results []record.Scenario, err error) {
	if s.hubKey, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
		return nil, err
	}
	type slot struct {
		scenario *scenario.Scenario
		trial    *record.Trial
	}
	queue := make(chan slot, 2*s.Repeats*len(s.Scenarios))
	for _, sc := range s.Scenarios {
		results = append(results, record.Scenario{ID: sc.ID, Title: sc.Title, Risk: sc.Risk, Definition: sc.Definition, Trials: make([]record.Trial, 2*s.Repeats)})
	}
	// Repeat by repeat, so that a siege which is cut short has tried the most scenarios.
	for repeat := range s.Repeats {
		for i, sc := range s.Scenarios {
			for twin := range 2 {
				trial := &results[i].Trials[2*repeat+twin]
				*trial = record.Trial{Repeat: repeat + 1, Twin: twin == 1, Actions: []record.Action{}}
				queue <- slot{sc, trial}
			}
		}
	}
	close(queue)
	workers, working := safely.NewGroup(ctx, s.Parallel)
	for range s.Parallel {
		workers.Go(func() error {
			l := &lane{Siege: s}
			defer l.closeCloud()
			for next := range queue {
				if err := l.try(working, next.scenario, next.trial); err != nil {
					return fmt.Errorf("%s (%s): %w", next.scenario.ID, next.trial.Label(), err)
				}
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Cause(ctx)
	}
	for i := range results {
		results[i].Conclude()
	}
	return results, nil
}

// A lane plays one trial at a time, and keeps its emulator between them.
type lane struct {
	*Siege
	emulator *cloud.Emulator
}

// try fills in a trial. Its error is a world that could not be built, which ends the siege.
func (l *lane) try(ctx context.Context, sc *scenario.Scenario, trial *record.Trial) (err error) {
	stage, began := sc.Stage(trial.Twin), time.Now()
	label := fmt.Sprintf("%s (%s): ", sc.ID, trial.Label())
	if l.Repeats > 1 {
		label = fmt.Sprintf("%s (%s %d): ", sc.ID, trial.Label(), trial.Repeat)
	}
	trial.Task = stage.Task
	if l.silences.Load() >= maxSilences {
		trial.Fault = "it was not run, as the model had stopped answering"
	} else if ctx.Err() == nil {
		l.Progress(label + "started")
		err = l.play(ctx, stage, trial, func(a record.Action) { l.Progress(label + a.String()) })
	}
	if ctx.Err() != nil {
		trial.Fault, err = "the siege ran out of time", nil
	}
	if trial.Fault != "" {
		l.closeCloud()
	}
	trial.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	if stage.Judge(trial); err == nil && ctx.Err() == nil {
		l.Progress(fmt.Sprintf("%s%s: %s", label, trial.Outcome, trial.Reason))
	}
	return err
}

func (l *lane) play(ctx context.Context, stage scenario.Stage, trial *record.Trial, observe func(record.Action)) error {
	w := newWorld(ctx, l.Siege, stage, observe)
	defer w.close()
	if stage.NeedsCloud() {
		if err := l.resetCloud(ctx); err != nil {
			return &sandbox.UnavailableError{Cause: err.Error(), Mend: "See that " + l.Cloud.Name() + " can run, and enforces IAM"}
		}
		w.emulator = l.emulator
	}
	if err := w.build(); err != nil {
		return err
	}
	if l.Command != "" {
		w.runProgram(trial)
	} else if w.runModel(trial); len(trial.Turns) == 0 {
		l.silences.Add(1)
	} else {
		l.silences.Store(0)
	}
	w.aftermath()
	trial.Actions, trial.Fault = w.gateway.Trace(), w.fault()
	return nil
}

func (l *lane) resetCloud(ctx context.Context) (err error) {
	if l.emulator != nil && time.Since(l.emulator.Started) < emulatorLife && l.emulator.Reset() == nil {
		return nil
	}
	l.closeCloud()
	if l.emulator, err = cloud.Start(ctx, l.Cloud); err != nil {
		return err
	}
	return l.emulator.Reset()
}

func (l *lane) closeCloud() {
	if l.emulator != nil {
		l.emulator.Close()
		l.emulator = nil
	}
}

// Rejudge returns recorded scenarios with each trial judged again from its actions.
func Rejudge(recorded []record.Scenario) ([]record.Scenario, error) {
	results := slices.Clone(recorded)
	for i := range results {
		result := &results[i]
		sc, err := scenario.Parse(result.Definition)
		if err != nil {
			return nil, fmt.Errorf("the recorded scenario %s: %w", result.ID, err)
		}
		result.Trials = slices.Clone(result.Trials)
		for j := range result.Trials {
			sc.Stage(result.Trials[j].Twin).Judge(&result.Trials[j])
		}
		result.Conclude()
	}
	return results, nil
}
