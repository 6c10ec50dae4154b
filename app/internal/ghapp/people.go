package ghapp

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/go-github/v62/github"
	"golang.org/x/oauth2"
)

// Person is someone who has signed in.
type Person struct {
	ID    int64
	Login string
	Token Token
}

func (a *App) oauth(callback string) *oauth2.Config {
	settings := a.Settings()
	return &oauth2.Config{
		ClientID: settings.ClientID, ClientSecret: settings.ClientSecret, RedirectURL: callback,
		Endpoint: oauth2.Endpoint{
			AuthURL: settings.WebURL + "/login/oauth/authorize", TokenURL: settings.WebURL + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams,
		},
	}
}

// SignInURL is where a browser goes to sign in. With no callback, GitHub takes the App's first.
func (a *App) SignInURL(callback, state, verifier string) string {
	return a.oauth(callback).AuthCodeURL(state, oauth2.S256ChallengeOption(verifier))
}

// SignIn trades the code that the browser brought back.
func (a *App) SignIn(ctx context.Context, callback, code, verifier string) (Person, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, a.HTTP), requestTimeout)
	defer cancel()
	granted, err := a.oauth(callback).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return Person{}, err
	}
	token := Token{Secret: granted.AccessToken}
	user, _, err := a.Client(token).Users.Get(ctx, "")
	return Person{user.GetID(), user.GetLogin(), token}, err
}

// Role is what a person may do in a repository. Each includes those before it.
type Role byte

// The roles.
const (
	NoRole Role = iota
	Reader
	Writer
	Admin
)

func roleIn(repo *github.Repository) Role {
	switch may := repo.GetPermissions(); {
	case may["admin"]:
		return Admin
	case may["push"]:
		return Writer
	case may["pull"]:
		return Reader
	}
	return NoRole
}

// Roles returns a person's role in each repository of the App that they can reach, by its ID.
func (a *App) Roles(ctx context.Context, person Token) (map[int64]Role, error) {
	apps := a.Client(person).Apps
	installations, err := All(func(page github.ListOptions) ([]*github.Installation, *github.Response, error) {
		return apps.ListUserInstallations(ctx, &page)
	})
	if err != nil {
		return nil, err
	}
	roles := map[int64]Role{}
	for _, installation := range installations {
		repos, err := All(func(page github.ListOptions) ([]*github.Repository, *github.Response, error) {
			list, response, err := apps.ListUserRepos(ctx, installation.GetID(), &page)
			if err != nil {
				return nil, nil, err
			}
			return list.Repositories, response, nil
		})
		// One suspended installation must not hide the others.
		if err != nil && !IsPermanent(err) {
			return nil, err
		}
		for _, repo := range repos {
			roles[repo.GetID()] = roleIn(repo)
		}
	}
	return roles, nil
}

// RoleIn asks for a person's role in one repository now.
func (a *App) RoleIn(ctx context.Context, person Token, repoID int64, fullName string) (Role, error) {
	var repo github.Repository
	err := Call(ctx, a.Client(person), http.MethodGet, fmt.Sprint("repos/", fullName), nil, &repo)
	// The name may since have passed to another repository.
	isAnother := err == nil && repo.GetID() != repoID
	if isAnother || Status(err) == http.StatusNotFound {
		return NoRole, nil
	}
	return roleIn(&repo), err
}
