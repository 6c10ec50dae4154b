package ghapp

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/config"
)

// Convert trades the code of GitHub's manifest flow for the new App's credentials.
func (a *App) Convert(ctx context.Context, webURL, apiURL, code string) (config.GitHub, error) {
	var made github.AppConfig
	// This client logs nothing, since the path holds the code.
	if err := Call(ctx, clientOf(apiURL, &http.Client{Transport: a.HTTP.Transport, Timeout: requestTimeout}), http.MethodPost, "app-manifests/"+url.PathEscape(code)+"/conversions", nil, &made); err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return config.GitHub{}, err
	}
	settings := config.GitHub{
		WebURL: webURL, APIURL: apiURL, AppID: made.GetID(), PrivateKey: made.GetPEM(), WebhookSecret: made.GetWebhookSecret(),
		ClientID: made.GetClientID(), ClientSecret: made.GetClientSecret(),
	}
	if _, err := New(settings); err != nil || settings.PrivateKey == "" || settings.WebhookSecret == "" {
		return config.GitHub{}, Refusal("GitHub's answer lacks a private key or a webhook secret")
	}
	return settings, nil
}
