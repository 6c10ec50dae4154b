// Package ghapp holds the App's key and trades it for narrow tokens. Being
// internal to app, it is out of reach of handlers and jobs.
package ghapp

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/config"
)

const (
	requestTimeout = 30 * time.Second
	revokeTimeout  = 10 * time.Second
	userAgent      = "pipeproof"
	// PageSize is the largest page that GitHub gives.
	PageSize = 100
)

// App is the App's identity on GitHub.
type App struct {
	// HTTP carries no credentials.
	HTTP *http.Client
	// Waits scales the waits for a new token.
	Waits timescale.Factor

	// allowances holds an [Allowance] for each installation.
	allowances sync.Map
	identity   atomic.Pointer[identity]
	given      *Given
}

type identity struct {
	settings config.GitHub
	// client calls GitHub as the App, and signer asks for installation tokens. Both are nil without credentials.
	client  *github.Client
	signer  *ghinstallation.AppsTransport
	profile atomic.Pointer[Profile]
}

// New checks the App's key. Without one, every call that needs it is refused.
func New(settings config.GitHub) (*App, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	app := &App{HTTP: &http.Client{Transport: transport}, Waits: 1}
	if err := app.SetIdentity(settings); err != nil {
		return nil, err
	}
	return app, nil
}

// SetIdentity replaces the App's credentials, as when set-up has registered it.
func (a *App) SetIdentity(settings config.GitHub) error {
	if settings.PrivateKey == "" {
		a.identity.Store(&identity{settings: settings})
		return nil
	}
	key, logging := []byte(settings.PrivateKey), githubapp.ClientLogging(zerolog.DebugLevel)
	signer, err := ghinstallation.NewAppsTransport(logging(withUserAgent{a.HTTP.Transport}), settings.AppID, key)
	if err != nil {
		return fmt.Errorf("GITHUB_APP_PRIVATE_KEY is not the App's PEM key: %w", err)
	}
	signer.BaseURL = settings.APIURL
	client, err := githubapp.NewClientCreator(settings.APIURL, "", settings.AppID, key,
		githubapp.WithTransport(a.HTTP.Transport),
		githubapp.WithClientTimeout(requestTimeout),
		githubapp.WithClientUserAgent(userAgent),
		githubapp.WithClientMiddleware(logging),
	).NewAppClient()
	if err != nil {
		return err
	}
	a.identity.Store(&identity{settings: settings, client: client, signer: signer})
	return nil
}

// withUserAgent names the App in ghinstallation's requests, as GitHub asks.
type withUserAgent struct{ next http.RoundTripper }

func (w withUserAgent) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", userAgent)
	return w.next.RoundTrip(request)
}

// Settings returns the present identity.
func (a *App) Settings() config.GitHub { return a.identity.Load().settings }

// Client returns a client that acts with a token from [App.Mint], or with a person's.
func (a *App) Client(token Token) *github.Client {
	logged := githubapp.ClientLogging(zerolog.DebugLevel)(a.HTTP.Transport)
	return clientOf(a.Settings().APIURL, &http.Client{Transport: tokenTransport{a, logged, token}}).WithAuthToken(token.Secret)
}

func clientOf(apiURL string, sender *http.Client) *github.Client {
	client := github.NewClient(sender)
	client.BaseURL, _ = url.Parse(apiURL + "/") // the settings have checked it
	client.UserAgent = userAgent
	return client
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
	if err := a.call(ctx, http.MethodGet, "app", &profile); err != nil {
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

func (a *App) call(ctx context.Context, method, path string, reply any) error {
	return a.send(ctx, method, path, nil, reply)
}

func (a *App) send(ctx context.Context, method, path string, body, reply any) error {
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
