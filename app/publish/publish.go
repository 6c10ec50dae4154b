// Package publish is everything that the App writes to GitHub, and the only
// holder of write tokens. Each reply mints its own, for one repository and with
// only its permissions, and revokes it before returning.
//
// Every method may be repeated: a write whose answer was lost is not doubled.
//
// It is the binary's own and promises no stable API.
package publish

import (
	"context"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

// Publisher writes to GitHub.
type Publisher struct{ app *ghapp.App }

// New returns a publisher.
func New(app *ghapp.App) *Publisher { return &Publisher{app} }

// session is one reply's use of one write token.
type session struct {
	*github.Client
	owner, name string
}

func (p *Publisher) write(ctx context.Context, repo task.Repo, permissions ghapp.Permissions, calls func(session) error) error {
	token, err := p.app.Mint(ctx, repo, permissions)
	if err != nil {
		return err
	}
	defer p.app.Revoke(ctx, token)
	return calls(session{p.app.Client(token), repo.Owner, repo.Name})
}
