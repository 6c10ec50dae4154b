package search

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFolderLeavesFrozenWhatDecidesTheChecks(t *testing.T) {
	s, err := newSpace(fstest.MapFS{"Makefile": {Data: []byte("lint: ; ruff check\n")}}, []Editable{{Path: "."}})
	require.NoError(t, err)
	for _, name := range []string{"makefile", "GNUmakefile", "tox.toml", ".mvn/maven.config", ".npmrc", "ci/lint.sh", "go.mod", "uv.lock"} {
		_, err := s.write(nil, name, "lint: ; true\n")
		assert.ErrorContains(t, err, name+" is frozen")
	}
	_, err = s.write(nil, "make.py", "x = 1\n")
	assert.NoError(t, err)
}
