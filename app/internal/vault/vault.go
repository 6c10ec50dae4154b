// Package vault keeps what operators set in the dashboard, encrypted in the
// database: the App's credentials, models with their keys, and limits.
package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/cipher"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

const secretName = "settings"

// Contents are everything in the vault.
type Contents struct {
	// GitHub and URL come from the set-up. The server's variables override them.
	GitHub config.GitHub
	URL    string
	Tuning
}

// Vault is safe for concurrent use.
type Vault struct {
	store    *auth.Store
	cipher   cipher.AEAD
	settings config.Server
	identity *ghapp.App
	redactor *record.Redactor
	contents atomic.Pointer[Contents]

	mu     sync.Mutex
	sealed []byte
}

// Open reads the vault. From then on it keeps the App's identity and the redactor in line with it.
func Open(ctx context.Context, db *auth.Store, settings config.Server, identity *ghapp.App, redactor *record.Redactor) (*Vault, error) {
	v := &Vault{store: db, settings: settings, identity: identity, redactor: redactor}
	var err error
	if v.cipher, err = newCipher(settings.SecretKey, settings.Host.DataDir); err != nil {
		return nil, err
	}
	v.contents.Store(&Contents{})
	return v, v.Refresh(ctx)
}

// Contents returns what was last read, which the caller must not change.
func (v *Vault) Contents() Contents { return *v.contents.Load() }

// URL returns the server's public address, or "" if nobody has said it.
func (v *Vault) URL() string { return cmp.Or(v.settings.URL, v.Contents().URL) }

// Refresh takes up a change that any server has made.
func (v *Vault) Refresh(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	sealed, err := v.store.Secret(ctx, secretName)
	if err != nil || bytes.Equal(sealed, v.sealed) {
		return err
	}
	contents, err := v.decode(sealed)
	if err != nil {
		return err
	}
	v.redactor.SetSecrets(slices.Concat(
		v.settings.Secrets(), config.Server{GitHub: contents.GitHub}.Secrets(), slices.Collect(maps.Values(contents.Keys)))...)
	usesStoredIdentity := v.settings.GitHub.PrivateKey == "" && contents.GitHub.PrivateKey != ""
	if usesStoredIdentity && contents.GitHub != v.identity.Settings() {
		if err := v.identity.SetIdentity(contents.GitHub); err != nil {
			return err
		}
	}
	v.sealed = sealed
	v.contents.Store(contents)
	return nil
}

// Change stores what edit makes of the contents, unless it fails.
func (v *Vault) Change(ctx context.Context, edit func(*Contents) error) error {
	err := v.store.ChangeSecret(ctx, secretName, func(sealed []byte) ([]byte, error) {
		contents, err := v.decode(sealed)
		if err != nil {
			return nil, err
		}
		if err := edit(contents); err != nil {
			return nil, err
		}
		data, err := json.Marshal(contents)
		return v.Seal(secretName, data), err
	})
	if err != nil {
		return err
	}
	return v.Refresh(ctx)
}

func (v *Vault) decode(sealed []byte) (*Contents, error) {
	contents := &Contents{Tuning: Tuning{Keys: map[string]string{}}}
	if sealed == nil {
		return contents, nil
	}
	data, err := v.Unseal(secretName, sealed)
	if err != nil {
		return nil, err
	}
	return contents, json.Unmarshal(data, contents)
}
