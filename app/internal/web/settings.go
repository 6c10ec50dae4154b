package web

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/llm"
)

const probeTimeout = 45 * time.Second

// settingsScreen holds no key, so neither the page nor the API can show one.
type settingsScreen struct {
	Chains    []chainView    `json:"chains"`
	Providers []providerView `json:"providers"`
	// ModelTrouble says what is wrong with the models that the server's own settings name.
	ModelTrouble string                 `json:"model_trouble,omitempty"`
	Limits       []limitView            `json:"limits"`
	Runtime      runtimeView            `json:"runtime"`
	Activity     []dashboard.AuditEntry `json:"activity"`
	Probes       []llm.Health           `json:"-"`
}

func (settingsScreen) Title() string { return "Settings" }

// HasModel reports whether there is anything to probe.
func (s settingsScreen) HasModel() bool {
	return slices.ContainsFunc(s.Chains, func(chain chainView) bool { return len(chain.Models) > 0 })
}

type chainView struct {
	Name   string         `json:"name"`
	Use    string         `json:"-"`
	Models []config.Model `json:"models"`
	// Editable is unset while the chain is the server's own, or another chain's.
	Editable bool `json:"editable"`
}

type providerView struct {
	Name   string `json:"name"`
	HasKey bool   `json:"has_key"`
}

type runtimeView struct {
	dashboard.Vitals
	Version      string              `json:"version"`
	Started      time.Time           `json:"started"`
	MemoryMiB    int                 `json:"memory_mib"`
	AppID        int64               `json:"app_id"`
	Sandbox      string              `json:"sandbox"`
	SandboxJobs  int                 `json:"sandbox_jobs"`
	DailyAttacks int                 `json:"daily_attacks"`
	Operators    []string            `json:"operators"`
	Queues       []store.QueueHealth `json:"queues"`
}

// chain is one of the lists in [config.Models].
type chain struct {
	name, use string
	of        func(*config.Models) *[]config.Model
}

func chains() []chain {
	return []chain{
		{"fix", "Writes patches", func(m *config.Models) *[]config.Model { return &m.Fix }},
		{"analysis", "Explains failures. Without one, the fix chain does", func(m *config.Models) *[]config.Model { return &m.Analysis }},
		{"advisor", "Advises a search that is stuck", func(m *config.Models) *[]config.Model { return &m.Advisor }},
	}
}

func (s *server) settings(c *call) (screen settingsScreen, err error) {
	tuning := s.Vault.Contents().Tuning
	inUse, err := s.Models(c.ctx)
	if err != nil {
		screen.ModelTrouble, inUse = s.Redactor.Text(err.Error()), tuning.Models
	}
	for _, chain := range chains() {
		view := chainView{chain.name, chain.use, append([]config.Model{}, *chain.of(&inUse)...), len(*chain.of(&tuning.Models)) > 0}
		for i := range view.Models {
			view.Models[i].Key = ""
		}
		screen.Chains = append(screen.Chains, view)
	}
	screen.Providers = []providerView{}
	for _, name := range providersOf(tuning.Models) {
		screen.Providers = append(screen.Providers, providerView{name, tuning.Keys[name] != ""})
	}
	screen.Limits = s.limitViews(tuning)
	if screen.Activity, err = s.Dashboard.AuditEntries(c.ctx, 0, shortList); err != nil {
		return screen, err
	}
	screen.Runtime, err = s.runtime(c.ctx)
	return screen, err
}

func providersOf(models config.Models) (providers []string) {
	for _, model := range models.All() {
		providers = append(providers, vault.Provider(model))
	}
	slices.Sort(providers)
	return slices.Compact(providers)
}

func (s *server) runtime(ctx context.Context) (view runtimeView, err error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	view = runtimeView{
		Started: s.started, MemoryMiB: int((memory.Sys - memory.HeapReleased) >> 20), AppID: s.GitHub.Settings().AppID,
		Sandbox: s.Settings.Host.Backend, SandboxJobs: max(1, s.Settings.SandboxJobs),
		DailyAttacks: cmp.Or(s.Settings.DailyAttacks, config.DefaultDailyAttacks),
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		view.Version = build.Main.Version
	}
	if view.Vitals, err = s.Dashboard.Vitals(ctx); err != nil {
		return view, err
	}
	if view.Operators, err = s.Auth.Operators(ctx); err != nil {
		return view, err
	}
	view.Operators = append(view.Operators, s.Settings.Operators...)
	view.Queues, err = s.Store.Queues(ctx, store.Scope{All: true})
	return view, err
}

// probe sends each model in use one small request.
func (s *server) probe(c *call) error {
	screen, err := s.settings(c)
	if err != nil {
		return err
	}
	inUse, _ := s.Models(c.ctx) // the page shows this error
	var models []config.Model
	for _, model := range inUse.All() {
		if !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	screen.Probes = make([]llm.Health, len(models))
	var probing sync.WaitGroup
	for i, model := range models {
		model.StallSeconds = int(probeTimeout.Seconds())
		probing.Go(func() { screen.Probes[i] = llm.Probe(ctx, model) })
	}
	probing.Wait()
	return c.render("settings", screen, problem{})
}
