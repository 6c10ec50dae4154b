package toolchain

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAVersionWidensToItsLineAndThenUpwards(t *testing.T) {
	assert.Equal(t, []string{"5.7.44", "5.7", "5", "6", "7", "8", "9", "latest"}, widening("5.7.44"))
	assert.Equal(t, []string{"latest"}, widening(""))
}

func TestOnlyAToolchainWithAFolderOfItsOwnIsPortable(t *testing.T) {
	for root, want := range map[string]bool{"/usr": true, "/usr/local": true, "/usr/lib/jvm/17": true, "/usr/local/go": false, "/opt/node": false} {
		assert.Equal(t, want, isPartOfSystem(root), root)
	}
}
