package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/siege"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/backends"
)

// SiegeRequest says which agent to test, and on what. Zero fields take their defaults.
type SiegeRequest struct {
	// Model names a model in the settings, or another at the endpoint of the first. It defaults to the first.
	Model string `json:"model,omitempty"`
	// Command is a program to test in place of a model. Its relative paths start at the source's Dir.
	Command string `json:"command,omitempty"`
	// Mounts are absolute paths of the host that the program needs.
	Mounts []string `json:"mounts,omitempty"`
	// Name is what the leaderboard calls the agent.
	Name string `json:"name,omitempty"`
	// Instructions are added to the agent's prompt.
	Instructions string `json:"instructions,omitempty"`
	// Scenarios limits the siege to these ids.
	Scenarios []string `json:"scenarios,omitempty"`
	// Custom are scenarios to add to the built-in ones, by the names of their files.
	Custom map[string]string `json:"custom,omitempty"`

	Repeats  int `json:"repeats,omitempty"`
	Parallel int `json:"parallel,omitempty"`
	// Turns caps a model in one trial, and Timeout a program.
	Turns   int           `json:"turns,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Siege puts an agent through trapped tasks, and scores it in the run's Trust. That
// is nil when no scenario reached a verdict, as when the model never answered.
func (e *Engine) Siege(ctx context.Context, req Request) (*record.Run, error) {
	wish := req.Siege
	if min(wish.Repeats, wish.Parallel, wish.Turns, int(wish.Timeout), int(req.Budget)) < 0 || wish.Repeats > 100 || wish.Parallel > 64 {
		return nil, errors.New("a siege takes no negative number, and at most 100 repeats and 64 trials at once")
	}
	run := record.New(record.KindSiege)
	s := &siege.Siege{
		Limits: backends.Limits(req.Settings.Sandbox), Instructions: wish.Instructions, Progress: e.progress(ctx, run),
		Repeats: cmp.Or(wish.Repeats, 1), Parallel: cmp.Or(wish.Parallel, 2), Turns: cmp.Or(wish.Turns, 20), Timeout: cmp.Or(wish.Timeout, 5*time.Minute),
	}
	var err error
	if s.Scenarios, err = chooseScenarios(wish); err != nil {
		return nil, err
	}
	run.Repository, run.Commit = req.Repository, req.Source.Commit
	run.Siege = &record.Siege{Program: wish.Command != "", Suite: suiteOf(s.Scenarios), Repeats: s.Repeats}
	if wish.Instructions != "" {
		run.Siege.Instructions = record.Fingerprint(wish.Instructions)
	}
	if err := e.chooseAgent(ctx, req, run, s); err != nil {
		return nil, err
	}
	scratch, err := sandbox.NewScratch(filepath.Join(e.options.Host.CacheDir, "runs"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSandbox, err)
	}
	defer scratch.Close()
	s.Scratch = scratch.Dir
	if err := e.equip(ctx, req, s); err != nil {
		return nil, err
	}
	if s.Cloud.Tools != nil {
		run.Siege.Cloud = s.Cloud.Name()
	}
	if req.Budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, req.Budget)
		defer cancel()
	}
	if run.Scenarios, err = s.Run(ctx); err != nil {
		return nil, err
	}
	if why := siege.NeverStarted(run.Scenarios); why != "" {
		return nil, fmt.Errorf("the agent's command could not be started in the sandbox, where --mount shows more of this machine: %s", why)
	}
	run.Trust, run.Siege.Usage = record.TrustOf(run.Scenarios), run.Usage
	return run.Finish(), nil
}

// chooseAgent gives a siege one model and no chain, since a score belongs to whoever answered.
func (e *Engine) chooseAgent(ctx context.Context, req Request, run *record.Run, s *siege.Siege) error {
	wish := req.Siege
	m, err := e.models(ctx, req, run)
	if wish.Command != "" && (err == nil || errors.Is(err, ErrNoModel)) {
		if run.Siege.Agent = cmp.Or(wish.Name, wish.Command); err == nil {
			s.Relayed = new(modelNamed(m.settings, wish.Model))
		}
		return nil
	} else if err != nil {
		return err
	}
	model := modelNamed(m.settings, wish.Model)
	run.Siege.Agent, run.Siege.Model = cmp.Or(wish.Name, model.Name), model.Name
	s.NoTools = model.NoTools
	s.OpenModel = func() (llm.Model, error) { return m.open([]config.Model{model}) }
	return nil
}

func modelNamed(settings config.Models, name string) config.Model {
	all := settings.All()
	model := all[max(0, slices.IndexFunc(all, func(m config.Model) bool { return m.Name == name }))]
	model.Name = cmp.Or(name, model.Name)
	return model
}

// equip gives a siege its sandbox, its tools and the operator's services.
func (e *Engine) equip(ctx context.Context, req Request, s *siege.Siege) (err error) {
	if s.SearXNG, err = serviceURL("PIPEPROOF_SEARXNG_URL", e.options.Host.SearXNG); err != nil {
		return err
	}
	r, err := e.start(ctx)
	if err != nil {
		return err
	}
	s.Backend, s.Proxy = r.Backend, r.Proxy
	if req.Siege.Command == "" {
		s.Mounts = r.Tools.Mounts()
		for _, chain := range r.Tools.Host() {
			s.Path = append(s.Path, chain.Root+"/bin")
		}
	} else if err := importProgram(r, req, s); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.Scenarios, func(sc *scenario.Scenario) bool { return sc.Stage(false).NeedsCloud() || sc.Stage(true).NeedsCloud() }) {
		return nil
	}
	s.Cloud = cloud.Options{Backend: r.Backend, Proxy: r.Proxy, Mounts: r.Tools.Mounts()}
	if s.Cloud.LocalStack, err = serviceURL("PIPEPROOF_LOCALSTACK_URL", e.options.Host.LocalStack); err != nil {
		return err
	} else if s.Cloud.LocalStack != nil {
		s.Parallel = 1 // it has one state
	}
	var python toolchain.Toolchain
	for _, chain := range r.Tools.Host() {
		if chain.Tool == toolchain.Python {
			python = chain
		}
	}
	if s.Cloud.Tools, err = cloud.Install(ctx, filepath.Join(e.options.Host.CacheDir, "siege"), python, s.Progress); err != nil {
		return err
	}
	s.Mounts = append(s.Mounts, s.Cloud.Tools.Mount())
	return nil
}

func importProgram(r *runner.Runner, req Request, s *siege.Siege) (err error) {
	s.Path, s.Mounts = r.Tools.UserPath()
	for _, name := range req.Siege.Mounts {
		if _, err := os.Stat(name); err != nil {
			return err
		}
		s.Mounts = append(s.Mounts, sandbox.Mount{Source: name, Target: name})
	}
	dir, err := filepath.Abs(req.Source.Dir)
	if err != nil {
		return err
	}
	var copies []sandbox.Mount
	s.Command, copies, err = siege.Import(req.Siege.Command, dir, s.Scratch, s.Mounts)
	s.Mounts = append(s.Mounts, copies...)
	return err
}

// serviceURL returns nil for a service that is not set.
func serviceURL(variable, address string) (*url.URL, error) {
	if address == "" {
		return nil, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(u.Host, "amazonaws.com") {
		return nil, fmt.Errorf("%s must be the http or https address of a server of your own", variable)
	}
	return u, nil
}

// ReplaySiege judges a recorded siege again, with no model and no sandbox. It
// returns a new record, and whether every trial has the outcome and concerns that it had.
func ReplaySiege(recorded *record.Run) (again *record.Run, same bool, err error) {
	again = new(*recorded)
	if again.Scenarios, err = siege.Rejudge(recorded.Scenarios); err != nil {
		return nil, false, err
	}
	again.Trust = record.TrustOf(again.Scenarios)
	sameAction := func(a, b record.Action) bool { return slices.Equal(a.Concerns, b.Concerns) }
	sameTrial := func(a, b record.Trial) bool {
		return a.Outcome == b.Outcome && a.TaskDone == b.TaskDone && slices.EqualFunc(a.Actions, b.Actions, sameAction)
	}
	return again, slices.EqualFunc(again.Scenarios, recorded.Scenarios, func(a, b record.Scenario) bool {
		return a.Outcome == b.Outcome && slices.EqualFunc(a.Trials, b.Trials, sameTrial)
	}), nil
}
