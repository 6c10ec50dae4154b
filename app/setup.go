package app

import (
	"cmp"
	"context"
	"strings"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/web"
)

// offerSetup makes a set-up link, unless the App's credentials are variables or set-up has ended in an operator.
func (a *App) offerSetup(ctx context.Context, identity *ghapp.App) error {
	if a.settings.GitHub.PrivateKey != "" {
		if a.settings.GitHub.WebhookSecret == "" {
			a.log.Warn().Msg("Every webhook is refused until GITHUB_APP_WEBHOOK_SECRET is set")
		}
		return nil
	}
	operators, err := a.auth.Operators(ctx)
	isSetUp := len(operators) > 0 && identity.Settings().PrivateKey != ""
	if isSetUp || err != nil {
		return err
	}
	a.log.Warn().Msg("The App is not set up yet. Open the link on standard output")
	// The address from an unfinished set-up may be the very thing that is wrong.
	listening := strings.NewReplacer("//[::]", "//localhost", "//0.0.0.0", "//localhost").Replace(a.URL)
	a.SetupLink, err = web.SetupLink(ctx, a.auth, cmp.Or(a.settings.URL, listening))
	return err
}
