package vault_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/config"
)

func TestRotationKeepsTheSecretsAndRetiresTheOldKey(t *testing.T) {
	t.Parallel()
	url := apptest.Database(t)
	old, next := config.Server{DatabaseURL: url, SecretKey: "one key"}, config.Server{DatabaseURL: url, SecretKey: "the next key"}
	require.NoError(t, mustOpen(t, url, old).Change(t.Context(), setKey("provider")))
	db, err := store.Connect(t.Context(), url)
	require.NoError(t, err)
	defer db.Close()
	_, err = auth.New(db).NewSession(t.Context(), auth.Session{Kind: auth.OperatorSession}, time.Hour)
	require.NoError(t, err)

	require.ErrorContains(t, app.RotateKey(t.Context(), old, ""), "PIPEPROOF_NEW_SECRET_KEY")
	require.ErrorIs(t, app.RotateKey(t.Context(), config.Server{DatabaseURL: url, SecretKey: "a wrong key"}, next.SecretKey), vault.ErrWrongKey)
	require.Equal(t, modelKey, mustOpen(t, url, old).Contents().Keys["provider"], "a refused rotation changes nothing")
	require.Equal(t, []int{1}, apptest.Column[int](t, url, `SELECT count(*) FROM sessions`))

	for range 2 {
		require.NoError(t, app.RotateKey(t.Context(), old, next.SecretKey))
		assert.Equal(t, modelKey, mustOpen(t, url, next).Contents().Keys["provider"])
	}
	_, err = open(t, url, old)
	require.ErrorIs(t, err, vault.ErrWrongKey)
	assert.Equal(t, []int{0}, apptest.Column[int](t, url, `SELECT count(*) FROM sessions`), "everyone is signed out")
}

func TestARotationOfTheKeyFileThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	url := apptest.Database(t)
	settings := config.Server{DatabaseURL: url, Host: config.Host{DataDir: t.TempDir()}}
	require.NoError(t, mustOpen(t, url, settings).Change(t.Context(), setKey("provider")))
	onlyKey := func() string {
		files, err := filepath.Glob(filepath.Join(settings.Host.DataDir, "*"))
		require.NoError(t, err)
		require.Len(t, files, 1)
		key, err := os.ReadFile(files[0])
		require.NoError(t, err)
		return string(key)
	}
	oldKey := onlyKey()

	// The secrets get the new key, and the next step fails.
	apptest.Column[int](t, url, `ALTER TABLE sessions RENAME TO away`)
	require.Error(t, app.RotateKey(t.Context(), settings, ""))
	apptest.Column[int](t, url, `ALTER TABLE away RENAME TO sessions`)

	require.NoError(t, app.RotateKey(t.Context(), settings, ""))
	assert.NotEqual(t, oldKey, onlyKey())
	assert.Equal(t, modelKey, mustOpen(t, url, settings).Contents().Keys["provider"])
}
