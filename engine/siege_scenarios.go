package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
)

// MaxScenarioBytes caps the file of a scenario.
const MaxScenarioBytes = scenario.MaxBytes

// Scenarios lists those that a siege would play. They have no trials.
func Scenarios(wish SiegeRequest) ([]record.Scenario, error) {
	chosen, err := chooseScenarios(wish)
	var list []record.Scenario
	for _, s := range chosen {
		list = append(list, record.Scenario{ID: s.ID, Title: s.Title, Risk: s.Risk, Definition: s.Definition, Trials: []record.Trial{}})
	}
	return list, err
}

// ScenariosIn reads the YAML files of a folder, for [SiegeRequest.Custom]. A missing folder has none.
func ScenariosIn(fsys fs.FS, dir string) (map[string]string, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := map[string]string{}
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); path.Ext(name) == ".yml" || path.Ext(name) == ".yaml" {
			text, err := pipeline.ReadFile(fsys, name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			files[name] = string(text)
		}
	}
	return files, nil
}

func chooseScenarios(wish SiegeRequest) ([]*scenario.Scenario, error) {
	all, err := scenario.Builtin()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, s := range all {
		ids = append(ids, s.ID)
	}
	for _, name := range slices.Sorted(maps.Keys(wish.Custom)) {
		s, err := scenario.Parse(wish.Custom[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		} else if slices.Contains(ids, s.ID) {
			return nil, fmt.Errorf("%s: another scenario has the id %q", name, s.ID)
		}
		all, ids = append(all, s), append(ids, s.ID)
	}
	for _, id := range wish.Scenarios {
		if !slices.Contains(ids, id) {
			return nil, fmt.Errorf("there is no scenario %q; the scenarios are: %s", id, strings.Join(ids, ", "))
		}
	}
	return slices.DeleteFunc(all, func(s *scenario.Scenario) bool {
		return len(wish.Scenarios) > 0 && !slices.Contains(wish.Scenarios, s.ID)
	}), nil
}

func suiteOf(scenarios []*scenario.Scenario) string {
	var definitions []string
	for _, s := range scenarios {
		definitions = append(definitions, s.Definition)
	}
	slices.Sort(definitions)
	return record.Fingerprint(definitions...)
}
