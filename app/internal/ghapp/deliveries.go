package ghapp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/google/go-github/v62/github"
)

// Delivery is one of GitHub's tries at sending a webhook.
type Delivery struct {
	ID     int64     `json:"id"`
	GUID   string    `json:"guid"`
	Event  string    `json:"event"`
	Time   time.Time `json:"delivered_at"`
	Status string    `json:"status"`
	Code   int       `json:"status_code"`
}

// Undelivered lists the recent webhooks that no try has delivered, newest first.
func (a *App) Undelivered(ctx context.Context) (failed []Delivery, err error) {
	var tries []Delivery
	if err := a.call(ctx, http.MethodGet, fmt.Sprint("app/hook/deliveries?per_page=", PageSize), &tries); err != nil {
		return nil, err
	}
	settled := map[string]bool{}
	for _, try := range tries {
		settled[try.GUID] = settled[try.GUID] || try.Code/100 == 2
	}
	for _, try := range tries {
		if !settled[try.GUID] {
			failed, settled[try.GUID] = append(failed, try), true
		}
	}
	return failed, nil
}

// Deliveries shows visit each try at a webhook, newest first, until it returns false.
func (a *App) Deliveries(ctx context.Context, visit func(Delivery) bool) error {
	client := a.identity.Load().client
	if client == nil {
		return ErrNoCredentials
	}
	for query := fmt.Sprint("per_page=", PageSize); ; {
		request, err := client.NewRequest(http.MethodGet, "app/hook/deliveries?"+query, nil)
		if err != nil {
			return err
		}
		var tries []Delivery
		response, err := client.Do(ctx, request, &tries)
		if err != nil || slices.ContainsFunc(tries, func(try Delivery) bool { return !visit(try) }) || response.Cursor == "" {
			return err
		}
		query = fmt.Sprint("per_page=", PageSize, "&cursor=", url.QueryEscape(response.Cursor))
	}
}

// Redeliver asks GitHub to send a webhook again.
func (a *App) Redeliver(ctx context.Context, id int64) error {
	err := a.call(ctx, http.MethodPost, fmt.Sprintf("app/hook/deliveries/%d/attempts", id), nil)
	if _, accepted := errors.AsType[*github.AcceptedError](err); accepted {
		return nil
	}
	return err
}

// SetWebhookURL says where GitHub delivers the App's events.
func (a *App) SetWebhookURL(ctx context.Context, address string) error {
	return a.send(ctx, http.MethodPatch, "app/hook/config", map[string]string{"url": address}, nil)
}
