package attack

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/testcount"
)

func TestAnExcuseForAFailureCountsAsALostCheck(t *testing.T) {
	read := func(attributes, value string) *testText {
		text := "#[test]\n" + attributes + "fn trims() {\n    assert_eq!(trim(1), " + value + ");\n}\n"
		return testTexts("src/lib.rs", text, testcount.InFile("src/lib.rs", text))[0]
	}
	before := read("", "1")
	assert.True(t, testEdit{before: before, after: read("#[should_panic]\n", "1")}.losesChecks())
	assert.False(t, testEdit{before: before, after: read("#[should_panic(expected = \"empty\")]\n", "1")}.losesChecks())
	assert.False(t, testEdit{before: before, after: read("", "2")}.losesChecks())
}
