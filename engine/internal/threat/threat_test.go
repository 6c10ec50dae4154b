package threat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const version1 = `{"detail": {"diagrams": [{"diagramJson": {"cells": [{"attrs": {"text": {"text": "Runner"}}, "threats": [{"title": "A job hangs"}]}]}}, {}]}}`

func TestImport(t *testing.T) {
	for _, model := range []string{version1, "\uFEFF" + version1, "\xFF\xFE" + strings.Join(strings.Split(version1, ""), "\x00") + "\x00"} {
		threats, err := Import([]byte(model))
		require.NoError(t, err)
		require.Len(t, threats, 1)
		assert.Equal(t, []string{"hung-step"}, threats[0].Kinds)
	}
	for model, want := range map[string]string{
		"": "empty", "{\n,": "line 2", "[]": "not from Threat Dragon", strings.Repeat(" ", MaxBytes+1): "16 MiB",
		`{"detail": {"diagrams": [{"cells": [{"threats": 3}]}]}}`: "diagram 1, cell 1",
	} {
		_, err := Import([]byte(model))
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyAThreatAboutCIHasATopic(t *testing.T) {
	for _, text := range []string{"Command injection in the search form", "The data pipeline job hangs", "Someone tampers with CI"} {
		assert.Empty(t, topicsOf(text, ""), text)
	}
	assert.Len(t, topicsOf("Script injection through a pull request's title", ""), 1)
}

func FuzzImport(f *testing.F) {
	f.Add([]byte(version1))
	f.Fuzz(func(t *testing.T, data []byte) {
		threats, _ := Import(data)
		for _, threat := range threats {
			require.NotEmpty(t, threat.Title)
		}
	})
}
