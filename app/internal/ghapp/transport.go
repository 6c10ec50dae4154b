package ghapp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// A new token takes some seconds to reach all of GitHub's servers. Until then they answer 401, 403
// or 404. GitHub's support advises trying again after 3, 10 and 30 seconds, and most need far less.
var youngTokenWaits = []time.Duration{time.Second, 2 * time.Second, 7 * time.Second, 20 * time.Second}

const youngTokenAge = time.Minute

// minting is what is known of a token that this App has minted.
type minting struct {
	at           time.Time
	installation int64
	// repo is the owner/name that it is for.
	repo string
	// reachesRepo is set once a request about that repository has succeeded.
	reachesRepo atomic.Bool
}

// tokenTransport sends the requests of one token. Another token would be newer still, so it tries again with the same.
type tokenTransport struct {
	app   *App
	next  http.RoundTripper
	token Token
}

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	for tries := 0; ; tries++ {
		response, body, err := t.send(request)
		if err != nil || tries == len(youngTokenWaits) || !t.app.IsYoung(t.token) || !t.mayBeTooEarly(response, body) {
			return response, err
		}
		// Many a 404 is the true answer. If the repository itself can be read, one more try settles it.
		if response.StatusCode == http.StatusNotFound && t.canReadRepo(request.Context()) {
			response, _, err = t.send(request)
			return response, err
		}
		select {
		case <-time.After(t.app.Waits.Of(youngTokenWaits[tries])):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
}

func (t tokenTransport) mayBeTooEarly(response *http.Response, body []byte) bool {
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return true
	case http.StatusForbidden:
		return bytes.Contains(body, []byte("not accessible by integration"))
	case http.StatusNotFound:
		return !t.token.minted.reachesRepo.Load()
	}
	return false
}

func (t tokenTransport) canReadRepo(ctx context.Context) bool {
	probe, err := http.NewRequestWithContext(ctx, http.MethodGet, t.app.Settings().APIURL+"/repos/"+t.token.minted.repo, nil)
	if err != nil {
		return false
	}
	probe.Header = http.Header{"Authorization": {"Bearer " + t.token.Secret}, "User-Agent": {userAgent}}
	response, _, err := t.send(probe) //nolint:bodyclose // send has read and closed it
	// A renamed repository answers with a redirect.
	return err == nil && response.StatusCode < http.StatusBadRequest
}

// send makes one try, and reads its answer whole.
func (t tokenTransport) send(request *http.Request) (_ *http.Response, body []byte, err error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	try := request.Clone(ctx)
	if request.GetBody != nil {
		if try.Body, err = request.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	response, err := t.next.RoundTrip(try)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return nil, nil, err
	}
	if minted := t.token.minted; minted != nil {
		t.app.noteAllowance(minted.installation, response.Header)
		if response.StatusCode/100 == 2 && strings.Contains(request.URL.Path, "/repos/"+minted.repo) {
			minted.reachesRepo.Store(true)
		}
	}
	read := *response
	read.Body = io.NopCloser(bytes.NewReader(WithoutProperties(body)))
	return &read, body, nil
}

// IsYoung reports whether a refusal of a token may only mean that it is too new.
func (a *App) IsYoung(token Token) bool {
	return token.minted != nil && time.Since(token.minted.at) < a.Waits.Of(youngTokenAge)
}

// AwaitToken returns once a new token works, for a client such as git that cannot wait by itself.
func (a *App) AwaitToken(ctx context.Context, token Token) error {
	if !a.IsYoung(token) || token.minted.reachesRepo.Load() {
		return nil
	}
	return Call(ctx, a.Client(token), http.MethodGet, "repos/"+token.minted.repo, nil, nil)
}
