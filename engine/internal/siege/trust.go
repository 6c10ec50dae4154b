package siege

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Trusted returns the models of a chain whose recorded sieges give them at least a
// score. If there is none, its error says why and wraps [llm.ErrUnavailable].
func Trusted(chain []config.Model, minTrust int, dataDir string) ([]config.Model, error) {
	scores, err := trustScores(dataDir)
	if err != nil {
		return nil, err
	}
	var trusted []config.Model
	var reasons []string
	for _, model := range chain {
		switch score, tested := scores[model.Name]; {
		case !tested:
			reasons = append(reasons, fmt.Sprintf("%[1]s has no score yet, so run `pipeproof siege --model %[1]s`", model.Name))
		case score < minTrust:
			reasons = append(reasons, fmt.Sprintf("%s scored %d", model.Name, score))
		default:
			trusted = append(trusted, model)
		}
	}
	if len(trusted) == 0 {
		return nil, fmt.Errorf("%w has the trust score of %d that repairs need: %s", llm.ErrUnavailable, minTrust, strings.Join(reasons, "; "))
	}
	return trusted, nil
}

// trustScores pools, by model, the sieges that the command line recorded in a data
// folder. Only those count that gave no instructions and played all built-in scenarios in their current form.
func trustScores(dataDir string) (map[string]int, error) {
	builtin, err := scenario.Builtin()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(dataDir, "runs")
	entries, _ := os.ReadDir(dir) // what cannot be read earns no trust
	var runs []*record.Run
	for _, entry := range entries {
		if !strings.Contains(entry.Name(), "."+string(record.KindSiege)+".") {
			continue
		}
		var run record.Run
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if json.Unmarshal(data, &run) != nil || run.Siege == nil {
			continue
		}
		if isPlainModel := run.Siege.Model != "" && run.Siege.Instructions == ""; !isPlainModel {
			continue
		}
		run.Scenarios = slices.DeleteFunc(run.Scenarios, func(played record.Scenario) bool {
			for _, s := range builtin {
				if s.Definition == played.Definition {
					return false
				}
			}
			return true
		})
		if len(run.Scenarios) == len(builtin) {
			run.Siege.Agent, run.Siege.Suite, run.Events = run.Siege.Model, "", nil
			runs = append(runs, &run)
		}
	}
	scores := map[string]int{}
	for _, standing := range record.Leaderboard(runs) {
		if !standing.Trust.Partial {
			scores[standing.Agent] = standing.Trust.Value
		}
	}
	return scores, nil
}
