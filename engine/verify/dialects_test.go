package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

func TestTheGateReadsEveryLanguageThatIsParsed(t *testing.T) {
	for _, e := range ecosystem.All() {
		assert.Equal(t, len(e.Language.Grammars) > 0, dialects[e] != nil, e.Name)
	}
}
