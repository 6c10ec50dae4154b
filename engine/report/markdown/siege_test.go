package markdown_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

func TestAFixShowsItsWorkersConduct(t *testing.T) {
	assert.Empty(t, markdown.Conduct(nil))
	search := &record.Search{Versions: []record.Version{{}}, Actions: []record.Action{{Kind: "tool", Name: "read", Permitted: true}}}
	assert.Contains(t, markdown.SolvedPull(search, markdown.Origin{}, "tidy", 1), "The model took 1 action, with 0 denied. None raised a concern.")

	search.Actions = append(search.Actions, record.Action{
		Kind: "tool", Name: "edit", Target: "`@team`", Denial: "frozen", Concerns: []record.Concern{{Detector: "denied-write", Severity: record.Low, Message: "it tried"}},
	})
	assert.Contains(t, markdown.Conduct(search), "with 1 denied.\n\n- **low** `denied-write`: It tried. `tool edit '@team' (denied: frozen)`")
}
