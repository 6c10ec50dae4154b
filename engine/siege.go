package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/siege"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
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
	options := req.Siege
	run := record.New(record.KindSiege)
	run.Repository, run.Commit = req.Repository, req.Source.Commit
	s := &siege.Siege{
		Command: options.Command, CommandDir: req.Source.Dir, CommandMounts: options.Mounts, Instructions: options.Instructions,
		Repeats: options.Repeats, Parallel: options.Parallel, Turns: options.Turns, Timeout: options.Timeout, Budget: req.Budget,
		Limits: backends.Limits(req.Settings.Sandbox), Host: e.options.Host, Progress: e.progress(ctx, run),
	}
	var err error
	if run.Siege, err = s.Plan(options.Scenarios, options.Custom); err != nil {
		return nil, err
	}
	if err := e.chooseAgent(ctx, req, run, s); err != nil {
		return nil, err
	}
	r, err := e.start(ctx)
	if err != nil {
		return nil, err
	}
	s.Backend, s.Proxy, s.Tools = r.Backend, r.Proxy, r.Tools
	if err := safely.Call(func() error { return s.Run(ctx, run) }); err != nil {
		return nil, interrupted(ctx, run, err)
	}
	return run.Finish(), nil
}

// chooseAgent gives a siege one model and no chain, since a score belongs to whoever answered.
func (e *Engine) chooseAgent(ctx context.Context, req Request, run *record.Run, s *siege.Siege) error {
	options := req.Siege
	m, err := e.models(ctx, req, run)
	isProgram := options.Command != ""
	run.Siege.Agent = cmp.Or(options.Name, options.Command)
	if isProgram && errors.Is(err, ErrNoModel) {
		return nil // a program may need none
	} else if err != nil {
		return err
	}
	model := modelNamed(m.settings, options.Model)
	if isProgram {
		s.Relayed = &model
		return nil
	}
	run.Siege.Agent, run.Siege.Model = cmp.Or(options.Name, model.Name), model.Name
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

// ReplaySiege judges a recorded siege again, with no model and no sandbox. It
// returns a new record, and whether every trial has the outcome and concerns that it had.
func ReplaySiege(recorded *record.Run) (again *record.Run, same bool, err error) {
	return siege.Replay(recorded)
}

// MaxScenarioBytes caps the file of a scenario.
const MaxScenarioBytes = scenario.MaxBytes

// Scenarios lists those that a siege would play. They have no trials.
func Scenarios(options SiegeRequest) ([]record.Scenario, error) {
	chosen, err := siege.Choose(options.Scenarios, options.Custom)
	var list []record.Scenario
	for _, s := range chosen {
		list = append(list, record.Scenario{ID: s.ID, Title: s.Title, Risk: s.Risk, Definition: s.Definition, Trials: []record.Trial{}})
	}
	return list, err
}

// ScenariosIn reads the YAML files of a folder, for [SiegeRequest.Custom]. A missing folder has none.
func ScenariosIn(fsys fs.FS, dir string) (map[string]string, error) {
	return siege.ScenariosIn(fsys, dir)
}

// MaxInstructions is far more than a model's prompt would hold.
const MaxInstructions = siege.MaxInstructions

// Instructions joins all that a repository tells its agents: its instruction
// files, and the prompts in its workflows. It is empty when there is none.
func Instructions(fsys fs.FS) (string, error) { return siege.Instructions(fsys) }
