package lookup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// The public services.
const (
	GitHubURL = "https://api.github.com"
	OSVURL    = "https://api.osv.dev"
)

const (
	maxReplyBytes  = 16 << 20
	requestTimeout = 20 * time.Second
)

// Client is a [Source] over HTTP. It reaches no service whose URL is empty.
type Client struct {
	// GitHubURL is the root of GitHub's REST API, and Token a read token for it.
	GitHubURL, Token string
	// OSVURL is the root of OSV's API. It never gets the token.
	OSVURL string
	// CacheDir is where replies are kept. Empty means nowhere.
	CacheDir string
	// CacheScope names who may share those replies. It defaults to the token; a
	// caller whose tokens are short-lived gives the repository that they are for.
	CacheScope string
	// PublicScope, when set, names the GitHub among whose callers the replies about public repositories are shared.
	PublicScope string
	// HTTP defaults to a client of its own.
	HTTP *http.Client
}

type request struct {
	url    string
	github bool
	accept string
	// body makes the request a POST.
	body []byte
	// keep is how long the reply stays true.
	keep time.Duration
	// isPublic is set when anyone would get the same reply.
	isPublic bool
}

func (c *Client) getJSON(ctx context.Context, r request, into any) error {
	data, err := c.get(ctx, r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("the reply from %s is not the JSON expected: %w", r.url, err)
	}
	return nil
}

func (c *Client) get(ctx context.Context, r request) ([]byte, error) {
	base, service := c.OSVURL, "OSV"
	if r.github {
		base, service = c.GitHubURL, "GitHub"
	}
	if base == "" {
		return nil, fmt.Errorf("no address is set for %s", service)
	}
	r.url = strings.TrimSuffix(base, "/") + r.url
	entry := c.cacheEntry(r)
	known, isFresh := entry.load(r.keep)
	if !isFresh {
		var err error
		if known, err = c.ask(ctx, r, known); err != nil {
			return nil, fmt.Errorf("%s: %w", service, err)
		}
		// What a token may not see today, it may be given tomorrow.
		if !known.isMissing || r.isPublic {
			entry.store(known)
		}
	}
	if known.isMissing {
		return nil, ErrNotFound
	}
	return known.body, nil
}

var errForbidden = errors.New("403 Forbidden")

// ask tries again with no token after a refusal. An organisation with an IP allow list refuses a token even for its public repositories.
func (c *Client) ask(ctx context.Context, r request, known reply) (reply, error) {
	token := ""
	if r.github {
		token = c.Token
	}
	answer, err := c.send(ctx, r, token, known)
	if errors.Is(err, errForbidden) && token != "" {
		if open, failed := c.send(ctx, r, "", known); failed == nil {
			return open, nil
		}
	}
	return answer, err
}

func (c *Client) send(ctx context.Context, r request, token string, known reply) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("User-Agent", "pipeproof")
	req.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if known.etag != "" && r.body == nil {
		req.Header.Set("If-None-Match", known.etag)
	}
	resp, err := cmp.Or(c.HTTP, &http.Client{}).Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	isForbidden := resp.StatusCode == http.StatusForbidden
	asksToWait := resp.Header.Get("X-RateLimit-Remaining") == "0" || resp.Header.Get("Retry-After") != ""
	switch {
	case resp.StatusCode == http.StatusNotModified:
		return known, nil
	case resp.StatusCode == http.StatusNotFound:
		return reply{isMissing: true}, nil
	case resp.StatusCode == http.StatusTooManyRequests, isForbidden && asksToWait:
		return reply{}, errors.New("the rate limit is used up")
	case isForbidden:
		return reply{}, fmt.Errorf("%s answered %w", req.URL.Path, errForbidden)
	case resp.StatusCode != http.StatusOK:
		return reply{}, fmt.Errorf("%s answered %s", req.URL.Path, resp.Status)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	if len(data) > maxReplyBytes {
		return reply{}, fmt.Errorf("the reply to %s is larger than %d MiB", req.URL.Path, maxReplyBytes>>20)
	}
	return reply{body: data, etag: resp.Header.Get("ETag")}, err
}
