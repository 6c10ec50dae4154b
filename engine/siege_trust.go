package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// barred is a model that may not be asked.
type barred struct{ why error }

func (b barred) Complete(context.Context, llm.Request) (llm.Reply, error) { return llm.Reply{}, b.why }

// trustedChain returns the fix chain without the models that lack the operator's minimum trust.
func (e *Engine) trustedChain(m *models) llm.Model {
	scores, err := trustScores(e.options.Host.DataDir)
	if err != nil {
		return barred{err}
	}
	var reasons []string
	chain := slices.DeleteFunc(slices.Clone(m.settings.Fix), func(model config.Model) bool {
		score, tested := scores[model.Name]
		if !tested {
			reasons = append(reasons, fmt.Sprintf("%[1]s has no score yet, so run `pipeproof siege --model %[1]s`", model.Name))
		} else if score < m.settings.MinTrust {
			reasons = append(reasons, fmt.Sprintf("%s scored %d", model.Name, score))
		}
		return score < m.settings.MinTrust
	})
	if len(chain) == 0 {
		return barred{fmt.Errorf("%w has the trust score of %d that repairs need: %s", ErrNoModel, m.settings.MinTrust, strings.Join(reasons, "; "))}
	}
	trusted, err := m.open(chain)
	if err != nil {
		return barred{err}
	}
	return trusted
}

// trustScores pools, by model, the sieges that the command line recorded in a data
// folder. Only those count that gave no instructions and played all built-in scenarios as they are now.
func trustScores(dataDir string) (map[string]int, error) {
	builtin, err := chooseScenarios(SiegeRequest{})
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
		if json.Unmarshal(data, &run) != nil || run.Siege == nil || run.Siege.Model == "" || run.Siege.Instructions != "" {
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
