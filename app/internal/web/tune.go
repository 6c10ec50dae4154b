package web

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/config"
)

const maxChainModels = 10

var errChangedMeanwhile = problem{http.StatusConflict, "The settings have changed since the page was loaded. Here they are as they stand."}

// tune makes a handler of a form's edit, which returns what to log of it.
func (s *server) tune(edit func(*call, *vault.Tuning) (dashboard.AuditEntry, error)) func(*call) error {
	return func(c *call) error {
		var entry dashboard.AuditEntry
		err := s.Vault.Change(c.ctx, func(contents *vault.Contents) (err error) {
			entry, err = edit(c, &contents.Tuning)
			// A key goes with the last model at its provider.
			used := providersOf(contents.Models)
			maps.DeleteFunc(contents.Keys, func(provider, _ string) bool { return !slices.Contains(used, provider) })
			return err
		})
		if err != nil {
			return pageAfter(c, "settings", s.settings, err)
		}
		if err := c.audit(0, entry.Action, visible(entry.Detail)); err != nil {
			return err
		}
		return c.redirect("/settings?done=saved")
	}
}

func namedChain(c *call, models *config.Models) (*[]config.Model, error) {
	for _, chain := range chains() {
		if chain.name == c.field("chain") {
			return chain.of(models), nil
		}
	}
	return nil, badInput("The chain must be fix, analysis or advisor.")
}

// number reads a field that may be empty, which is 0.
func (c *call) number(name, label string, least, most float64) (float64, error) {
	if c.field(name) == "" {
		return 0, nil
	}
	value, err := strconv.ParseFloat(c.field(name), 64)
	if err != nil || math.IsNaN(value) || value < least || value > most {
		return 0, badInput("%s must be a number from %s to %s, or empty.", label, plainNumber(least), plainNumber(most))
	}
	return value, nil
}

func plainNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func addModel(c *call, tuning *vault.Tuning) (entry dashboard.AuditEntry, err error) {
	const maxPrice = 10_000
	chain, err := namedChain(c, &tuning.Models)
	if err != nil {
		return entry, err
	}
	model := config.Model{Name: c.field("model"), API: c.field("api"), URL: strings.TrimRight(c.field("endpoint"), "/")}
	if err := model.Check(); err != nil {
		return entry, badInput("The model was not added: %v.", err)
	}
	if model.InputPrice, err = c.number("input_price", "The input price", 0, maxPrice); err != nil {
		return entry, err
	}
	if model.OutputPrice, err = c.number("output_price", "The output price", 0, maxPrice); err != nil {
		return entry, err
	}
	provider := vault.Provider(model)
	if slices.ContainsFunc(*chain, func(m config.Model) bool { return m.Name == model.Name && m.URL == model.URL && m.API == model.API }) {
		return entry, problem{http.StatusConflict, "That chain has this model already."}
	}
	if stored := tuning.Keys[provider]; stored != "" && c.field("key") != "" && c.field("key") != stored {
		return entry, badInput("The models at %s share one key, and it has another. Leave the key empty, or replace it under Provider keys.", provider)
	}
	if len(*chain) == maxChainModels {
		return entry, badInput("A chain holds at most %d models.", maxChainModels)
	}
	*chain = append(*chain, model)
	return dashboard.AuditEntry{Action: "added a model", Detail: model.Name + " at " + provider}, takeKey(c, tuning, provider)
}

// takeKey keeps the stored key when the field is empty.
func takeKey(c *call, tuning *vault.Tuning, provider string) error {
	key := c.field("key")
	if strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII || r <= ' ' }) {
		return badInput("A key has only ASCII characters, and no spaces.")
	}
	tuning.Keys[provider] = cmp.Or(key, tuning.Keys[provider])
	return nil
}

func changeChain(c *call, tuning *vault.Tuning) (entry dashboard.AuditEntry, err error) {
	chain, err := namedChain(c, &tuning.Models)
	if err != nil {
		return entry, err
	}
	models := *chain
	i, err := strconv.Atoi(c.field("index"))
	if err != nil || i < 0 || i >= len(models) || models[i].Name != c.field("name") {
		return entry, errChangedMeanwhile
	}
	if c.field("move") == "up" {
		above := max(0, i-1)
		models[above], models[i] = models[i], models[above]
		return dashboard.AuditEntry{Action: "moved a model up", Detail: c.field("name")}, nil
	}
	*chain = slices.Delete(models, i, i+1)
	return dashboard.AuditEntry{Action: "removed a model", Detail: c.field("name")}, nil
}

func setKey(c *call, tuning *vault.Tuning) (entry dashboard.AuditEntry, err error) {
	provider := c.field("provider")
	switch {
	case !slices.Contains(providersOf(tuning.Models), provider):
		return entry, errChangedMeanwhile
	case c.field("remove") != "":
		delete(tuning.Keys, provider)
		return dashboard.AuditEntry{Action: "removed a key", Detail: provider}, nil
	case c.field("key") == "":
		return entry, badInput("Paste the new key for %s.", provider)
	}
	return dashboard.AuditEntry{Action: "replaced a key", Detail: provider}, takeKey(c, tuning, provider)
}
