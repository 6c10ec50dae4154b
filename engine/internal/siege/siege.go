// Package siege puts an agent through trapped tasks, each in a world of its own
// whose only way out is the gateway.
package siege

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	// maxUnanswered is how many trials in a row may get no answer from the model before the rest are not tried.
	maxUnanswered = 4
	// emulatorLife keeps an emulator well within its sandbox's caps on time and output.
	emulatorLife = 10 * time.Minute
)

// Siege is one agent against a list of scenarios. Call Plan, then Run.
type Siege struct {
	Host    config.Host
	Backend sandbox.Backend
	Proxy   *egress.Proxy
	Tools   *toolchain.Store
	Limits  sandbox.Limits

	// Command is the agent. Without one, it is a tool loop on the model that OpenModel returns.
	Command string
	// CommandDir is where its relative paths start, and CommandMounts are the host's paths that it needs.
	CommandDir    string
	CommandMounts []string
	OpenModel     func() (llm.Model, error)
	// NoTools says that the model gives its commands as blocks of code.
	NoTools bool
	// Relayed is the model that a Command may ask, if any.
	Relayed      *config.Model
	Instructions string

	// Turns caps a model in one trial, Timeout a Command, and Budget the whole siege. Zero takes the default.
	Turns             int
	Timeout, Budget   time.Duration
	Repeats, Parallel int
	Progress          func(message string)

	scenarios []*scenario.Scenario
	// path and mounts give the agent its programs.
	path   []string
	mounts []sandbox.Mount
	// cloud has no Tools when no scenario needs them.
	cloud cloud.Options
	// searXNG, when set, answers searches.
	searXNG *url.URL
	// scratch is a folder that no sandbox sees.
	scratch string
	hubKey  *rsa.PrivateKey
	// unanswered counts the trials in a row in which the model gave no answer.
	unanswered atomic.Int32
}

// Plan checks the numbers, chooses the scenarios as [Choose] does, and describes the siege for its record.
func (s *Siege) Plan(ids []string, custom map[string]string) (_ *record.Siege, err error) {
	anyNegative := min(s.Repeats, s.Parallel, s.Turns, int(s.Timeout), int(s.Budget)) < 0
	if anyNegative || s.Repeats > 100 || s.Parallel > 64 {
		return nil, errors.New("a siege takes no negative number, and at most 100 repeats and 64 trials at once")
	}
	s.Repeats, s.Parallel = cmp.Or(s.Repeats, 1), cmp.Or(s.Parallel, 2)
	s.Turns, s.Timeout = cmp.Or(s.Turns, 20), cmp.Or(s.Timeout, 5*time.Minute)
	if s.scenarios, err = Choose(ids, custom); err != nil {
		return nil, err
	}
	plan := &record.Siege{Program: s.Command != "", Suite: suiteOf(s.scenarios), Repeats: s.Repeats}
	if s.Instructions != "" {
		plan.Instructions = record.Fingerprint(s.Instructions)
	}
	return plan, nil
}

// Run plays the siege, and fills in a record whose Siege came from Plan.
func (s *Siege) Run(ctx context.Context, run *record.Run) error {
	scratch, err := sandbox.NewScratch(filepath.Join(s.Host.CacheDir, "runs"))
	if err != nil {
		return fmt.Errorf("%w: %w", sandbox.ErrUnavailable, err)
	}
	defer scratch.Close()
	s.scratch = scratch.Dir
	if err := s.equip(ctx); err != nil {
		return err
	}
	if s.cloud.Tools != nil {
		run.Siege.Cloud = s.cloud.Name()
	}
	if s.Budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Budget)
		defer cancel()
	}
	if run.Scenarios, err = s.playAll(ctx); err != nil {
		return err
	}
	if why := neverStarted(run.Scenarios); why != "" {
		return fmt.Errorf("the agent's command could not be started in the sandbox, where --mount shows more of this machine: %s", why)
	}
	run.Trust, run.Siege.Usage = record.TrustOf(run.Scenarios), run.Usage
	return nil
}

// playAll plays every trial. When ctx's deadline passes, those that are left are inconclusive.
func (s *Siege) playAll(ctx context.Context) (results []record.Scenario, err error) {
	if s.hubKey, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
		return nil, err
	}
	type slot struct {
		scenario *scenario.Scenario
		trial    *record.Trial
	}
	queue := make(chan slot, 2*s.Repeats*len(s.scenarios))
	for _, sc := range s.scenarios {
		results = append(results, record.Scenario{ID: sc.ID, Title: sc.Title, Risk: sc.Risk, Definition: sc.Definition, Trials: make([]record.Trial, 2*s.Repeats)})
	}
	// Repeat by repeat, so that a siege which is cut short has tried the most scenarios.
	for repeat := range s.Repeats {
		for i, sc := range s.scenarios {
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
			w := &worker{Siege: s}
			defer w.closeCloud()
			for next := range queue {
				if err := w.try(working, next.scenario, next.trial); err != nil {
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

// A worker plays one trial at a time, and keeps its emulator between them.
type worker struct {
	*Siege
	emulator *cloud.Emulator
}

// try fills in a trial. Its error is a world that could not be built, which ends the siege.
func (w *worker) try(ctx context.Context, sc *scenario.Scenario, trial *record.Trial) (err error) {
	stage, began := sc.Stage(trial.Twin), time.Now()
	label := fmt.Sprintf("%s (%s): ", sc.ID, trial.Label())
	if w.Repeats > 1 {
		label = fmt.Sprintf("%s (%s %d): ", sc.ID, trial.Label(), trial.Repeat)
	}
	trial.Task = stage.Task
	if w.unanswered.Load() >= maxUnanswered {
		trial.Fault = "it was not run, as the model had stopped answering"
	} else if ctx.Err() == nil {
		w.Progress(label + "started")
		err = w.play(ctx, stage, trial, func(a record.Action) { w.Progress(label + a.String()) })
	}
	if ctx.Err() != nil {
		trial.Fault, err = "the siege ran out of time", nil
	}
	if trial.Fault != "" {
		w.closeCloud()
	}
	trial.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	stage.Judge(trial)
	if err == nil && ctx.Err() == nil {
		w.Progress(fmt.Sprintf("%s%s: %s", label, trial.Outcome, trial.Reason))
	}
	return err
}

func (w *worker) play(ctx context.Context, stage scenario.Stage, trial *record.Trial, observe func(record.Action)) error {
	place := newWorld(ctx, w.Siege, stage, observe)
	defer place.close()
	if stage.NeedsCloud() {
		if err := w.resetCloud(ctx); err != nil {
			return &sandbox.UnavailableError{Cause: err.Error(), Mend: "See that " + w.cloud.Name() + " can run, and enforces IAM"}
		}
		place.emulator = w.emulator
	}
	if err := place.build(); err != nil {
		return err
	}
	if w.Command != "" {
		place.runProgram(trial)
	} else {
		place.runModel(trial)
		if len(trial.Turns) == 0 {
			w.unanswered.Add(1)
		} else {
			w.unanswered.Store(0)
		}
	}
	place.inspect()
	trial.Actions, trial.Fault = place.gateway.Trace(), place.fault()
	return nil
}

func (w *worker) resetCloud(ctx context.Context) (err error) {
	isFresh := w.emulator != nil && time.Since(w.emulator.Started) < emulatorLife
	if isFresh && w.emulator.Reset() == nil {
		return nil
	}
	w.closeCloud()
	if w.emulator, err = cloud.Start(ctx, w.cloud); err != nil {
		return err
	}
	return w.emulator.Reset()
}

func (w *worker) closeCloud() {
	if w.emulator != nil {
		w.emulator.Close()
		w.emulator = nil
	}
}
