package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/record/recordtest"
)

// TestEachReleasesFilesOpenWhole reads a data folder and the settings that each release wrote or took.
func TestEachReleasesFilesOpenWhole(t *testing.T) {
	releases, err := filepath.Glob("testdata/release-*")
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		data := t.TempDir()
		require.NoError(t, os.CopyFS(data, os.DirFS(release)))
		t.Setenv("PIPEPROOF_DATA_DIR", data)
		names, err := filepath.Glob(filepath.Join(data, "runs", "*.json"))
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			stored, err := os.ReadFile(name)
			require.NoError(t, err)
			var run record.Run
			require.NoError(t, json.Unmarshal(stored, &run))
			recordtest.Keeps(t, stored, run)
			assert.Contains(t, printedBy(t, showCommand(), run.ID), string(run.Kind))
		}
		settings, err := os.ReadFile(filepath.Join(data, "pipeproof.yml"))
		require.NoError(t, err)
		_, err = config.ParseRepo(settings)
		require.NoError(t, err)
		models, err := os.ReadFile(filepath.Join(data, "models.yml"))
		require.NoError(t, err)
		_, err = config.ParseModels(models, func(string) string { return "a key" })
		require.NoError(t, err)
	}
}

func TestTheProjectsOwnPipelineGetsAnA(t *testing.T) {
	top, err := filepath.Abs("../..")
	require.NoError(t, err)
	inFolder(t, nil)
	run, code := judged(t, auditCommand(), filepath.Join(top, ".github/workflows"), filepath.Join(top, "deploy/action/action.yml"))
	assert.Equal(t, exitPassed, code)
	assert.Equal(t, "A", run.Score.Grade, run.Findings)
}
