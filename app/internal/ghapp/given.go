package ghapp

import (
	"maps"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/config"
)

// Given are tokens that a workflow hands over, in place of those that an App would mint. Either may be empty.
type Given struct {
	Read, Write string
	// Login is who the write token's comments appear as.
	Login string
}

// WithTokens returns an identity that has no key, and never revokes what it was given.
func WithTokens(settings config.GitHub, given Given) *App {
	app, _ := New(config.GitHub{WebURL: settings.WebURL, APIURL: settings.APIURL}) // only a key can be wrong
	app.given = &given
	return app
}

func (g *Given) pick(permissions Permissions) (Token, error) {
	secret, kind := g.Read, "read"
	if slices.Contains(slices.Collect(maps.Values(permissions)), "write") {
		secret, kind = g.Write, "write"
	}
	if secret == "" {
		return Token{}, Refusal("this step was given no " + kind + " token")
	}
	return Token{Secret: secret, Expires: time.Now().Add(time.Hour)}, nil
}
