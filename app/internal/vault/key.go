package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const keyFile = "secret.key"

// ErrWrongKey means that stored secrets were encrypted with another key.
var ErrWrongKey = errors.New("the stored secrets were encrypted with another key: set PIPEPROOF_SECRET_KEY to it, or restore " + keyFile + " in the data folder")

// newCipher uses the operator's key, or else the one in the data folder.
func newCipher(key, dataDir string) (cipher.AEAD, error) {
	if key == "" {
		var err error
		if key, err = keyAt(filepath.Join(dataDir, keyFile)); err != nil {
			return nil, fmt.Errorf("the key for stored secrets, which PIPEPROOF_SECRET_KEY can give instead: %w", err)
		}
	}
	sum := sha256.Sum256([]byte(key))
	block, err := aes.NewCipher(sum[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func keyAt(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createKey(path); err != nil {
			return "", err
		}
	}
	data, err := os.ReadFile(path)
	key := strings.TrimSpace(string(data))
	if err == nil && key == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return key, err
}

// createKey links a whole file into place, so that servers that start together end up with one key.
func createKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Seal encrypts data so that it opens only for the same purpose.
func (v *Vault) Seal(purpose string, data []byte) []byte {
	return v.cipher.Seal(nil, nil, data, []byte(purpose))
}

// Unseal undoes [Vault.Seal].
func (v *Vault) Unseal(purpose string, sealed []byte) ([]byte, error) {
	data, err := v.cipher.Open(nil, nil, sealed, []byte(purpose))
	if err != nil {
		return nil, ErrWrongKey
	}
	return data, nil
}
