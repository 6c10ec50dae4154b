package ghapp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/task"
)

// Permissions maps a permission's name to read or write.
type Permissions map[string]string

// Token is an installation token.
type Token struct {
	Secret  string
	Expires time.Time
	// minted is nil for a person's token, and for one that a workflow gave.
	minted *minting
}

// Mint returns a token for one repository, named by its ID or else by its name,
// with only the given permissions.
func (a *App) Mint(ctx context.Context, repo task.Repo, permissions Permissions) (Token, error) {
	// GitHub grants everything on an axis that the request leaves empty.
	namesNoRepo := repo.ID == 0 && repo.Name == ""
	if namesNoRepo || len(permissions) == 0 {
		return Token{}, errors.New("a token needs a repository and a permission")
	}
	if a.given != nil {
		return a.given.pick(permissions)
	}
	options, err := tokenOptions(repo, permissions)
	if err != nil {
		return Token{}, err
	}
	token, err := a.requestToken(ctx, repo.InstallationID, options)
	token.minted = &minting{at: time.Now(), installation: repo.InstallationID, repo: repo.FullName()}
	switch {
	case Status(err) != http.StatusUnprocessableEntity:
		return token, err
	case repo.ID == 0:
		return Token{}, ErrNotFound
	}
	return Token{}, a.explainRefusal(ctx, repo, permissions)
}

func tokenOptions(repo task.Repo, permissions Permissions) (*github.InstallationTokenOptions, error) {
	options := &github.InstallationTokenOptions{RepositoryIDs: []int64{repo.ID}}
	if repo.ID == 0 {
		options = &github.InstallationTokenOptions{Repositories: []string{repo.Name}}
	}
	encoded, err := json.Marshal(permissions)
	if err != nil {
		return nil, err
	}
	// Dropping a name that go-github lacks could leave none, which would ask for them all.
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&options.Permissions); err != nil {
		return nil, fmt.Errorf("a token's permissions: %w", err)
	}
	return options, nil
}

func (a *App) requestToken(ctx context.Context, installationID int64, options *github.InstallationTokenOptions) (Token, error) {
	current := a.identity.Load()
	if current.signer == nil {
		return Token{}, ErrNoCredentials
	}
	// A transport keeps its token and writes to its signer, so each token gets its own of both.
	signer := *current.signer
	transport := ghinstallation.NewFromAppsTransport(&signer, installationID)
	transport.InstallationTokenOptions = options
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret, err := transport.Token(ctx)
	if err != nil {
		return Token{}, asGitHubError(err)
	}
	expires, _, err := transport.Expiry()
	return Token{Secret: secret, Expires: expires}, err
}

// asGitHubError gives a failure of ghinstallation's the form that go-github's have, which decides whether it is retried.
func asGitHubError(err error) error {
	failure, ok := errors.AsType[*ghinstallation.HTTPError](err)
	if !ok || failure.Response == nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer failure.Response.Body.Close()
	return github.CheckResponse(failure.Response)
}

// Revoke ends a token from [App.Mint] before its hour is over.
func (a *App) Revoke(ctx context.Context, token Token) {
	if a.given != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeTimeout)
	defer cancel()
	// A fresh client, since one that met a rate limit sends nothing more.
	if _, err := a.Client(token).Apps.RevokeInstallationToken(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("A token could not be revoked, and will expire within the hour")
	}
}

// explainRefusal finds out whether permissions or the repository are lacking.
func (a *App) explainRefusal(ctx context.Context, repo task.Repo, wanted Permissions) error {
	var granted struct{ Permissions Permissions }
	if err := a.call(ctx, http.MethodGet, fmt.Sprint("app/installations/", repo.InstallationID), &granted); err != nil {
		return err
	}
	missing := wanted.Lacking(granted.Permissions)
	if missing == nil {
		return fmt.Errorf("the App's access to %s: %w", repo.FullName(), ErrNotFound)
	}
	return missing
}

// Lacking lists the permissions that are wanted and not granted, or nil.
func (wanted Permissions) Lacking(granted Permissions) (missing MissingPermissions) {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		level := granted[name]
		onlyReads := level == "read" && wanted[name] != "read"
		if level == "" || onlyReads {
			missing = append(missing, name+": "+wanted[name])
		}
	}
	return missing
}
