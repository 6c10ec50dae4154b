package ghapp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pipeproof/pipeproof/app/task"
)

// Installation is the App on one account.
type Installation struct {
	ID          int64
	Account     struct{ Login string }
	Permissions Permissions
	Suspended   *time.Time `json:"suspended_at"`
}

// Installations lists the first page of them.
func (a *App) Installations(ctx context.Context) (all []Installation, err error) {
	err = a.call(ctx, http.MethodGet, fmt.Sprint("app/installations?per_page=", PageSize), &all)
	return all, err
}

// IsInstalledOn reports whether a repository is still part of its installation.
func (a *App) IsInstalledOn(ctx context.Context, repo task.Repo) (bool, error) {
	// GitHub mints a token only for a repository that is, and knows it by its ID even after a rename.
	token, err := a.Mint(ctx, repo, Permissions{"metadata": "read"})
	if errors.Is(err, ErrNotFound) || Status(err) == http.StatusNotFound {
		return false, nil
	} else if err != nil {
		return false, err
	}
	a.Revoke(ctx, token)
	return true, nil
}

// Clock returns GitHub's time. It sends no key, since a wrong clock is one reason for a key to be refused, and a refusal has a date too.
func (a *App) Clock(ctx context.Context) (time.Time, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.Settings().APIURL+"/app", nil)
	if err != nil {
		return time.Time{}, err
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := a.HTTP.Do(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	return http.ParseTime(response.Header.Get("Date"))
}
