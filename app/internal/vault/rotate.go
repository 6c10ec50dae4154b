package vault

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/config"
)

// Rotate encrypts the stored secrets with another key, and signs everyone out. With no newKey it makes one,
// which replaces the file in the data folder. A rotation that was cut short is finished by running it again.
func Rotate(ctx context.Context, db *auth.Store, settings config.Server, newKey string) (err error) {
	inUse, next := filepath.Join(settings.Host.DataDir, keyFile), filepath.Join(settings.Host.DataDir, keyFile+".new")
	replacesFile := newKey == ""
	if replacesFile && settings.SecretKey != "" {
		return errors.New("the key is in PIPEPROOF_SECRET_KEY, so give the next one in PIPEPROOF_NEW_SECRET_KEY")
	}
	// The new key is on disk before anything depends on it.
	if replacesFile {
		if newKey, err = keyAt(next); err != nil {
			return err
		}
	}
	var from, to Vault
	if from.cipher, err = newCipher(settings.SecretKey, settings.Host.DataDir); err != nil {
		return err
	}
	if to.cipher, err = newCipher(newKey, ""); err != nil {
		return err
	}
	err = db.ChangeSecret(ctx, secretName, func(sealed []byte) ([]byte, error) {
		if sealed == nil {
			return to.Seal(secretName, []byte("{}")), nil
		}
		if _, err := to.Unseal(secretName, sealed); err == nil {
			return sealed, nil
		}
		data, err := from.Unseal(secretName, sealed)
		return to.Seal(secretName, data), err
	})
	if err == nil {
		err = db.EndSessions(ctx)
	}
	if err != nil || !replacesFile {
		return err
	}
	return os.Rename(next, inUse)
}
