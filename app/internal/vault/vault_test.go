package vault_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

const modelKey = "the key of a model's provider"

// server is one of several that share a database.
type server struct {
	*vault.Vault
	identity *ghapp.App
	redactor *record.Redactor
}

func open(t *testing.T, url string, settings config.Server) (s server, err error) {
	db, err := store.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	s.identity, err = ghapp.New(settings.GitHub)
	require.NoError(t, err)
	s.redactor = record.NewRedactor()
	s.Vault, err = vault.Open(t.Context(), auth.New(db), settings, s.identity, s.redactor)
	return s, err
}

func mustOpen(t *testing.T, url string, settings config.Server) server {
	s, err := open(t, url, settings)
	require.NoError(t, err)
	return s
}

func setKey(provider string) func(*vault.Contents) error {
	return func(c *vault.Contents) error {
		c.Keys[provider] = modelKey
		return nil
	}
}

var withKey = config.Server{SecretKey: "one key"}

func TestSecretsAreEncryptedAndOpenOnlyWithTheirKey(t *testing.T) {
	url := apptest.Database(t)
	require.NoError(t, mustOpen(t, url, withKey).Change(t.Context(), setKey("provider")))
	assert.NotContains(t, string(apptest.Column[[]byte](t, url, `SELECT sealed FROM secrets`)[0]), modelKey)

	again := mustOpen(t, url, withKey)
	assert.Equal(t, modelKey, again.Contents().Keys["provider"])
	assert.NotContains(t, again.redactor.Text("It said "+modelKey), modelKey)
	_, err := open(t, url, config.Server{SecretKey: "another key"})
	assert.ErrorIs(t, err, vault.ErrWrongKey)
}

func TestSealedDataOpensOnlyWholeAndForItsPurpose(t *testing.T) {
	s := mustOpen(t, apptest.Database(t), withKey)
	sealed := s.Seal("session", []byte("token"))
	assert.NotEqual(t, sealed, s.Seal("session", []byte("token")), "each has its own nonce")
	data, err := s.Unseal("session", sealed)
	require.NoError(t, err)
	assert.Equal(t, "token", string(data))

	_, err = s.Unseal("sign-in", sealed)
	assert.Error(t, err)
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		_, alteredErr := s.Unseal("session", altered)
		_, cutErr := s.Unseal("session", sealed[:i])
		assert.Error(t, alteredErr, i)
		assert.Error(t, cutErr, i)
	}
}

func TestServersThatStartTogetherShareOneKeyFileAndLoseNoChange(t *testing.T) {
	url, settings := apptest.Database(t), config.Server{Host: config.Host{DataDir: t.TempDir()}}
	watcher := mustOpen(t, url, config.Server{Host: config.Host{DataDir: t.TempDir()}})
	var servers errgroup.Group
	for i := range 4 {
		servers.Go(func() error {
			s, err := open(t, url, settings)
			if err != nil {
				return err
			}
			return s.Change(t.Context(), setKey(fmt.Sprint(i)))
		})
	}
	require.NoError(t, servers.Wait())
	assert.Len(t, mustOpen(t, url, settings).Contents().Keys, 4)
	assert.ErrorIs(t, watcher.Refresh(t.Context()), vault.ErrWrongKey, "another folder has another key")

	keyFile := filepath.Join(settings.Host.DataDir, "secret.key")
	info, err := os.Stat(keyFile)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	require.NoError(t, os.WriteFile(keyFile, []byte("\n"), 0o600))
	_, err = open(t, url, settings)
	assert.ErrorContains(t, err, "is empty")
}

func TestAFailedEditChangesNothing(t *testing.T) {
	url := apptest.Database(t)
	s := mustOpen(t, url, withKey)
	err := s.Change(t.Context(), func(c *vault.Contents) error { return errors.Join(setKey("provider")(c), assert.AnError) })
	assert.ErrorIs(t, err, assert.AnError)
	assert.Empty(t, s.Contents().Keys)
	assert.Empty(t, mustOpen(t, url, withKey).Contents().Keys)
}

func TestStoredCredentialsReachOtherServersUnlessTheyHaveTheirOwn(t *testing.T) {
	url, pem := apptest.Database(t), hubtest.Start(t, nil).PrivateKey()
	own := withKey
	own.GitHub = config.GitHub{AppID: 1, PrivateKey: pem}
	plain, configured := mustOpen(t, url, withKey), mustOpen(t, url, own)
	require.NoError(t, configured.Change(t.Context(), func(c *vault.Contents) error {
		c.GitHub = config.GitHub{AppID: 2, PrivateKey: pem}
		return nil
	}))
	require.NoError(t, plain.Refresh(t.Context()))
	assert.EqualValues(t, 2, plain.identity.Settings().AppID)
	assert.EqualValues(t, 1, configured.identity.Settings().AppID)
}

func TestAKeyGoesOnlyToItsOwnEndpoint(t *testing.T) {
	tuning := vault.Tuning{
		Models: config.Models{Fix: []config.Model{{Name: "a", URL: "https://a.example"}, {Name: "b", URL: "https://b.example"}}},
		Keys:   map[string]string{"https://a.example": modelKey},
	}
	own := []config.Model{{Name: "own", Key: "own key"}}
	models := tuning.Over(config.Models{Fix: own, Advisor: own})
	require.Len(t, models.Fix, 2)
	assert.Equal(t, modelKey, models.Fix[0].Key)
	assert.Empty(t, models.Fix[1].Key)
	assert.Equal(t, own, models.Advisor)
	assert.Empty(t, tuning.Models.Fix[0].Key, "the stored chain holds no key")
}

func TestARepositoryMayOnlyLowerTheOperatorsLimits(t *testing.T) {
	tuning := vault.Tuning{Limits: config.Limits{MemoryMiB: 512, Processes: 100, Minutes: 10}}
	bound := tuning.Bound(config.Repo{Sandbox: config.Limits{MemoryMiB: 4096, Processes: 50, DiskMiB: 9000}})
	assert.Equal(t, config.Limits{MemoryMiB: 512, Processes: 50, Minutes: 10, DiskMiB: 9000}, bound.Sandbox)
}
