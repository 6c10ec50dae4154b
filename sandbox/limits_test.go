package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDefaultCapsAreGitHubsAsFarAsTheMachineAllows(t *testing.T) {
	for memory, want := range map[int64]int64{64 << 30: 16 << 30, 16 << 30: 15 << 30, 1 << 30: 512 << 20, 0: 16 << 30} {
		assert.Equal(t, want, limitsFor(memory, 1).Memory, "with %d MiB", memory>>20)
	}
	assert.EqualValues(t, 4, limitsFor(0, 32).CPUs)
	assert.EqualValues(t, 2, limitsFor(0, 2).CPUs)
}
