package siege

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

// ScenariosIn reads the YAML files of a folder, by their paths. A missing folder has none.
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

// Choose returns the built-in and the custom scenarios that have these ids, or with no ids all of them.
func Choose(wanted []string, custom map[string]string) ([]*scenario.Scenario, error) {
	all, err := scenario.Builtin()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, s := range all {
		ids = append(ids, s.ID)
	}
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		s, err := scenario.Parse(custom[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		} else if slices.Contains(ids, s.ID) {
			return nil, fmt.Errorf("%s: another scenario has the id %q", name, s.ID)
		}
		all, ids = append(all, s), append(ids, s.ID)
	}
	for _, id := range wanted {
		if !slices.Contains(ids, id) {
			return nil, fmt.Errorf("there is no scenario %q; the scenarios are: %s", id, strings.Join(ids, ", "))
		}
	}
	return slices.DeleteFunc(all, func(s *scenario.Scenario) bool {
		return len(wanted) > 0 && !slices.Contains(wanted, s.ID)
	}), nil
}

// suiteOf is a hash of the scenarios' definitions.
func suiteOf(scenarios []*scenario.Scenario) string {
	var definitions []string
	for _, s := range scenarios {
		definitions = append(definitions, s.Definition)
	}
	slices.Sort(definitions)
	return record.Fingerprint(definitions...)
}
