package attack

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAComputedNameIsFoundByItsFixedParts(t *testing.T) {
	const log = "test/base.test.ts > withBase > \"/a\" + \"/ab\"\njoin › adds 1 to 2\n"
	assert.True(t, isNamedIn(log, "withBase > ${JSON.stringify(t.base)} + ${t.input}"))
	assert.True(t, isNamedIn(log, "join > adds %i to %i"))
	assert.False(t, isNamedIn(log, "withoutBase > ${t.base} + ${t.input}"))
	assert.False(t, isNamedIn(log, "withBase > adds $a to $b"))
}
