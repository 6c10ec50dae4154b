// Package ghapp holds the App's key and trades it for narrow tokens. Being
// internal to app, it is out of reach of handlers and jobs.
package ghapp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/config"
)

const (
	requestTimeout = 30 * time.Second
	revokeTimeout  = 10 * time.Second
	userAgent      = "pipeproof"
	// PageSize is the largest page that GitHub gives.
	PageSize = 100
)

// Repo is a repository that the App is installed on.
type Repo struct {
	ID, InstallationID int64
	Owner, Name        string
	Private            bool
	DefaultBranch      string
}

// FullName is owner/name.
func (r Repo) FullName() string { return r.Owner + "/" + r.Name }

// Permissions maps a permission's name to read or write.
type Permissions map[string]string

// Token is an installation token.
type Token struct {
	Secret  string    `json:"token"`
	Expires time.Time `json:"expires_at"`
}

// App is the App's identity on GitHub.
type App struct {
	// HTTP carries no credentials.
	HTTP *http.Client

	identity atomic.Pointer[identity]
	given    *Given
}

type identity struct {
	settings config.GitHub
	client   *github.Client // signs as the App; nil without credentials
	profile  atomic.Pointer[Profile]
}

// New checks the App's key. Without one, every call that needs it is refused.
func New(settings config.GitHub) (*App, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	app := &App{HTTP: &http.Client{Transport: transport}}
	if err := app.Become(settings); err != nil {
		return nil, err
	}
	return app, nil
}

// Become takes on another identity, as when set-up has registered one.
func (a *App) Become(settings config.GitHub) (err error) {
	next := &identity{settings: settings}
	if settings.PrivateKey != "" {
		next.client, err = githubapp.NewClientCreator(settings.APIURL, "", settings.AppID, []byte(settings.PrivateKey),
			githubapp.WithTransport(a.HTTP.Transport),
			githubapp.WithClientTimeout(requestTimeout),
			githubapp.WithClientUserAgent(userAgent),
			githubapp.WithClientMiddleware(githubapp.ClientLogging(zerolog.DebugLevel)),
		).NewAppClient()
		if err != nil {
			return fmt.Errorf("GITHUB_APP_PRIVATE_KEY is not the App's PEM key: %w", err)
		}
	}
	a.identity.Store(next)
	return nil
}

// Settings returns the present identity.
func (a *App) Settings() config.GitHub { return a.identity.Load().settings }

// Client returns a client that acts with a token from [App.Mint], or with a person's.
func (a *App) Client(token Token) *github.Client {
	logged := githubapp.ClientLogging(zerolog.DebugLevel)(a.HTTP.Transport)
	return clientOf(a.Settings().APIURL, propertyFilter{logged}).WithAuthToken(token.Secret)
}

func clientOf(apiURL string, transport http.RoundTripper) *github.Client {
	client := github.NewClient(&http.Client{Transport: transport, Timeout: requestTimeout})
	client.BaseURL, _ = url.Parse(apiURL + "/") // the settings have checked it
	client.UserAgent = userAgent
	return client
}

// Mint returns a token for one repository, named by its ID or else by its name,
// with only the given permissions.
func (a *App) Mint(ctx context.Context, repo Repo, permissions Permissions) (Token, error) {
	// GitHub grants everything on an axis that the request leaves empty.
	if len(permissions) == 0 || repo.ID == 0 && repo.Name == "" {
		return Token{}, errors.New("a token needs a repository and a permission")
	}
	if a.given != nil {
		return a.given.pick(permissions)
	}
	scope := map[string]any{"permissions": permissions, "repository_ids": []int64{repo.ID}}
	if repo.ID == 0 {
		scope = map[string]any{"permissions": permissions, "repositories": []string{repo.Name}}
	}
	var token Token
	installation := fmt.Sprint("app/installations/", repo.InstallationID)
	err := a.call(ctx, http.MethodPost, installation+"/access_tokens", scope, &token)
	if Status(err) == http.StatusUnprocessableEntity && repo.ID == 0 {
		return Token{}, ErrNotFound
	} else if Status(err) == http.StatusUnprocessableEntity {
		return Token{}, a.explainRefusal(ctx, installation, repo, permissions)
	}
	return token, err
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
func (a *App) explainRefusal(ctx context.Context, installation string, repo Repo, wanted Permissions) error {
	var granted struct{ Permissions Permissions }
	if err := a.call(ctx, http.MethodGet, installation, nil, &granted); err != nil {
		return err
	}
	var missing MissingPermissions
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if level := granted.Permissions[name]; level == "" || level == "read" && wanted[name] != "read" {
			missing = append(missing, name+": "+wanted[name])
		}
	}
	if missing == nil {
		return fmt.Errorf("the App's access to %s: %w", repo.FullName(), ErrNotFound)
	}
	return missing
}

// Profile is how GitHub shows the App.
type Profile struct {
	Slug string `json:"slug"`
	Name string `json:"name"`
	Page string `json:"html_url"`
}

// Profile asks GitHub once.
func (a *App) Profile(ctx context.Context) (Profile, error) {
	known := &a.identity.Load().profile
	if profile := known.Load(); profile != nil {
		return *profile, nil
	}
	var profile Profile
	if err := a.call(ctx, http.MethodGet, "app", nil, &profile); err != nil {
		return Profile{}, err
	}
	known.Store(&profile)
	return profile, nil
}

// Login returns the name that the App's comments appear under.
func (a *App) Login(ctx context.Context) (string, error) {
	if a.given != nil {
		return a.given.Login, nil
	}
	profile, err := a.Profile(ctx)
	return profile.Slug + "[bot]", err
}

func (a *App) call(ctx context.Context, method, path string, body, reply any) error {
	client := a.identity.Load().client
	if client == nil {
		return ErrNoCredentials
	}
	return Call(ctx, client, method, path, body, reply)
}

// Call makes a request that go-github has no method for, or lacks a field of.
func Call(ctx context.Context, client *github.Client, method, path string, body, reply any) error {
	request, err := client.NewRequest(method, path, body)
	if err != nil {
		return err
	}
	_, err = client.Do(ctx, request, reply)
	return err
}

// All follows a list through its pages.
func All[T any](list func(github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	var all []T
	for page := 1; page != 0; {
		items, response, err := list(github.ListOptions{Page: page, PerPage: PageSize})
		if err != nil {
			return nil, err
		}
		all, page = append(all, items...), response.NextPage
	}
	return all, nil
}
