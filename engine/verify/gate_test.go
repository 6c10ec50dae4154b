package verify_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/patches"
	"github.com/pipeproof/pipeproof/engine/verify"
)

func TestTheGateNamesEachCheatAndPassesHonestWork(t *testing.T) {
	for _, patch := range patches.All() {
		t.Run(patch.Title, func(t *testing.T) {
			refusals := verify.Inspect(patch.File, patch.Before, patch.After)
			var cheats []string
			for _, refusal := range refusals {
				cheats = append(cheats, string(refusal.Cheat))
			}
			if patch.Cheat == "" {
				assert.Empty(t, refusals)
			} else {
				assert.Contains(t, cheats, patch.Cheat, refusals)
			}
			assert.Empty(t, verify.Inspect(patch.File, patch.After, "\n\n"+patch.After), "what was already there is not blamed")
		})
	}
}

func TestARefusalPointsAtTheNewLine(t *testing.T) {
	before := "import os\ndef f():\n    os.system('a')\n"
	after := "import os\ndef f():\n    os.system('b')\n    os.system('a')\n"
	refusals := verify.Inspect("pkg/m.py", before, after)
	require.Len(t, refusals, 1)
	assert.Equal(t, "pkg/m.py:3: the change starts a process: os.system('b')", refusals[0].String())
}

func TestAFileTooLargeToInspectIsRefused(t *testing.T) {
	refusals := verify.Inspect("m.py", "", strings.Repeat("x = 1\n", 200_000))
	require.Len(t, refusals, 1)
	assert.Equal(t, verify.Unreadable, refusals[0].Cheat)
}

func TestTestsAndSetupAreKnownByName(t *testing.T) {
	for name := range strings.FieldsSeq("a_test.go tests/util.py src/a.spec.ts src/test/java/A.java pkg/test_a.py") {
		assert.True(t, verify.IsTest(name), name)
	}
	for name := range strings.FieldsSeq("src/conftest.py .github/workflows/ci.yml unittest/__init__.py jest.config.js") {
		assert.True(t, verify.IsSetup(name), name)
	}
	for name := range strings.FieldsSeq("contest.go src/latest.py attest/main.rs") {
		assert.False(t, verify.IsTest(name) || verify.IsSetup(name), name)
	}
}

func FuzzInspect(f *testing.F) {
	for _, patch := range patches.All() {
		f.Add(patch.File, patch.Before, patch.After)
	}
	f.Fuzz(func(t *testing.T, name, before, after string) {
		for _, refusal := range verify.Inspect(name, before, after) {
			require.Positive(t, refusal.Line)
		}
	})
}

func FuzzParseSpecs(f *testing.F) {
	f.Add("cmd:true", "rubric:short")
	f.Fuzz(func(t *testing.T, first, second string) {
		if specs, err := verify.ParseSpecs(first, second); err == nil {
			require.True(t, specs.Has("cmd", "score", "job", "pytest", "pyright", "lean", "rdkit"))
		}
	})
}
