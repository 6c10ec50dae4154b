package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRotateKeySaysWhyItCannot(t *testing.T) {
	inFolder(t, nil)
	for says, c := range map[string]struct {
		database, newKey string
		want             int
	}{
		"at least 32 characters": {newKey: "short", want: exitBadInput},
		"no server has used":     {want: exitBadInput},
		"connect":                {"postgres:///absent?host=" + t.TempDir(), strings.Repeat("k", 32), exitCannotRun},
	} {
		t.Setenv("DATABASE_URL", c.database)
		t.Setenv("PIPEPROOF_NEW_SECRET_KEY", c.newKey)
		out, err := outputOf(t.Context(), rotateKeyCommand(), []string{}...)
		require.ErrorContains(t, err, says)
		assert.Equal(t, c.want, exitCode(err), says)
		assert.Empty(t, out, says)
	}
	made, err := os.ReadDir(os.Getenv("PIPEPROOF_DATA_DIR"))
	require.NoError(t, err)
	assert.Empty(t, made)
}
