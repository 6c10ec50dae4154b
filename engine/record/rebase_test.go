package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/record"
)

func TestRebaseLeavesACopyAlone(t *testing.T) {
	at := func(name string) record.Run {
		findings := []record.Finding{{File: name, Flow: []record.Hop{{File: name}}}}
		return record.Run{Files: []string{name}, Skipped: []record.Skipped{{File: name}}, Findings: findings, Fixed: findings, Suppressed: findings}
	}
	original := at("ci.yml")
	moved := original
	moved.Rebase("shop")
	assert.Equal(t, at("shop/ci.yml"), moved)
	assert.Equal(t, at("ci.yml"), original)
}
