// Package forge is everything that the App reads from GitHub. Each read uses a
// read-only token for one repository.
//
// It is the binary's own and promises no stable API.
package forge

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/lookup"
)

// A cached token must outlast the longest fetch or audit that it starts.
const minTokenLife = 20 * time.Minute

type (
	// Refusal is an error that trying again cannot mend.
	Refusal = ghapp.Refusal
	// MissingPermissions is the error of work that an installation has not allowed.
	MissingPermissions = ghapp.MissingPermissions
)

// ErrNotFound means that a thing is gone, or that the App may not see it.
const ErrNotFound = ghapp.ErrNotFound

// ErrNoCredentials means that the App has not been registered yet.
const ErrNoCredentials = ghapp.ErrNoCredentials

// IsTransient reports whether GitHub or the network failed, so that a later try is likely to work.
func IsTransient(err error) bool { return ghapp.IsTransient(err) }

// RateLimited returns how long GitHub asks the App to wait, if it does.
func RateLimited(err error) (time.Duration, bool) { return ghapp.RateLimited(err) }

// IsPermanent reports whether trying again would meet the same answer.
func IsPermanent(err error) bool { return ghapp.IsPermanent(err) }

// IsRateLimited reports whether GitHub asks the App to wait.
func IsRateLimited(err error) bool {
	_, limited := ghapp.RateLimited(err)
	return limited
}

// Explain words an error for a check.
func Explain(err error) string { return ghapp.Explain(err) }

// Forge reads from GitHub.
type Forge struct {
	app      *ghapp.App
	settings config.Server

	mu     sync.Mutex
	tokens map[tokenKey]ghapp.Token
	// noShared holds, for installations without shared settings, when to look again.
	noShared map[int64]time.Time
}

type tokenKey struct {
	installation, repo int64
	name, permission   string
}

// New returns a forge that keeps its git mirrors in the cache folder.
func New(app *ghapp.App, settings config.Server) *Forge {
	return &Forge{app: app, settings: settings, tokens: map[tokenKey]ghapp.Token{}, noShared: map[int64]time.Time{}}
}

// URL returns a repository's page.
func (f *Forge) URL(repo task.Repo) string { return f.app.Settings().WebURL + "/" + repo.FullName() }

// commonReads are the permissions that nearly every event needs, so they share one token. Any token may read metadata.
const commonReads = "contents pull_requests"

func keyOf(repo task.Repo, permission string) tokenKey {
	isCommon := permission == "metadata" || strings.Contains(commonReads, permission)
	if isCommon && repo.ID != 0 {
		permission = commonReads
	}
	return tokenKey{repo.InstallationID, repo.ID, repo.Name, permission}
}

func (f *Forge) token(ctx context.Context, repo task.Repo, permission string) (ghapp.Token, error) {
	expiresSoon := func(_ tokenKey, token ghapp.Token) bool { return time.Until(token.Expires) < minTokenLife }
	key := keyOf(repo, permission)
	f.mu.Lock()
	token := f.tokens[key]
	f.mu.Unlock()
	if !expiresSoon(key, token) {
		return token, nil
	}
	wanted := ghapp.Permissions{}
	for name := range strings.FieldsSeq(key.permission) {
		wanted[name] = "read"
	}
	token, err := f.app.Mint(ctx, repo, wanted)
	if err != nil {
		return ghapp.Token{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.tokens, expiresSoon)
	f.tokens[key] = token
	return token, nil
}

func (f *Forge) forgetToken(repo task.Repo, permission string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.tokens, keyOf(repo, permission))
}

// read runs calls that need one read permission. Their 404 becomes [ErrNotFound].
func (f *Forge) read(ctx context.Context, repo task.Repo, permission, what string, calls func(*github.Client) error) error {
	token, err := f.token(ctx, repo, permission)
	if err == nil {
		err = calls(f.app.Client(token))
		switch ghapp.Status(err) {
		case http.StatusUnauthorized, http.StatusForbidden:
			f.forgetToken(repo, permission)
		case http.StatusNotFound:
			err = ErrNotFound
		}
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", what, err)
	}
	return nil
}

// Lookup returns what the online rules ask about other repositories and
// packages, or nil if the server is offline.
func (f *Forge) Lookup(ctx context.Context, repo task.Repo) (lookup.Source, error) {
	if f.settings.Offline {
		return nil, nil
	}
	token, err := f.token(ctx, repo, "contents")
	if err != nil {
		return nil, err
	}
	return &lookup.Client{
		PublicScope: f.app.Settings().APIURL,
		GitHubURL:   f.app.Settings().APIURL,
		Token:       token.Secret,
		OSVURL:      f.settings.OSVURL,
		CacheDir:    filepath.Join(f.settings.Host.CacheDir, "lookup"),
		CacheScope:  fmt.Sprint(f.app.Settings().APIURL, "/", repo.ID),
		HTTP:        f.app.HTTP,
	}, nil
}

// WaitForAllowance says how long work that nobody waits for should leave an installation's requests to checks. It is mostly 0.
func (f *Forge) WaitForAllowance(installationID int64) time.Duration {
	if allowance := f.app.Allowance(installationID); allowance.IsLow() {
		return time.Until(allowance.Reset)
	}
	return 0
}

// IsInstalledOn asks GitHub whether a repository is part of its installation.
func (f *Forge) IsInstalledOn(ctx context.Context, repo task.Repo) (bool, error) {
	return f.app.IsInstalledOn(ctx, repo)
}

// SARIFErrors returns why GitHub could not process an upload that it took. It returns nothing until GitHub has tried.
func (f *Forge) SARIFErrors(ctx context.Context, repo task.Repo, id string) (reasons []string, err error) {
	var upload struct {
		Status string `json:"processing_status"`
		Errors []string
	}
	err = f.read(ctx, repo, "security_events", "the state of the SARIF", func(client *github.Client) error {
		return ghapp.Call(ctx, client, http.MethodGet, "repos/"+repo.FullName()+"/code-scanning/sarifs/"+url.PathEscape(id), nil, &upload)
	})
	if upload.Status == "failed" && len(upload.Errors) == 0 {
		upload.Errors = []string{"it gave no reason"}
	}
	return upload.Errors, err
}
