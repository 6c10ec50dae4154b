package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pipeproof/pipeproof/app/doctor"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
)

// RotateKey encrypts what the dashboard has stored with a new key. An empty one is made, and kept in the data folder.
func RotateKey(ctx context.Context, settings config.Server, newKey string) (err error) {
	if !hasDatabase(settings) {
		return fmt.Errorf("%w: no server has used %s, and DATABASE_URL is not set", ErrSettings, settings.Host.DataDir)
	}
	a, _ := newApp(settings, io.Discard)
	defer func() { err = errors.Join(err, a.Close()) }()
	if err := a.openStore(ctx, store.Open); err != nil {
		return err
	}
	return vault.Rotate(ctx, a.auth, settings, newKey)
}

// ExamineInstallation checks the App on GitHub, with the credentials of the variables or of the set-up.
// It returns nothing where there are none.
func ExamineInstallation(ctx context.Context, settings config.Server) []doctor.Check {
	identity, err := ghapp.New(settings.GitHub)
	if err != nil {
		return []doctor.Check{doctor.WrongKey(err)}
	}
	a, redactor := newApp(settings, io.Discard)
	defer a.Close()
	identity.Waits = a.waits
	installation := doctor.Installation{App: identity, Wanted: Permissions()}
	// The check of Postgres reports a database that cannot be reached.
	if hasDatabase(settings) && a.openStore(ctx, store.Connect) == nil {
		installation.ReposOf = a.store.ReposOf
		if _, err := vault.Open(ctx, a.auth, settings, identity, redactor); errors.Is(err, vault.ErrWrongKey) {
			return []doctor.Check{doctor.WrongKey(err)}
		}
	}
	if identity.Settings().PrivateKey == "" {
		return nil
	}
	return installation.Examine(ctx)
}

func hasDatabase(settings config.Server) bool {
	_, err := os.Stat(filepath.Join(settings.Host.DataDir, "postgres"))
	return settings.DatabaseURL != "" || err == nil
}
