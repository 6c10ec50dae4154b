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
	if data, ok := entry.load(r.keep); ok {
		return data, nil
	}
	data, err := c.send(ctx, r)
	if errors.Is(err, ErrNotFound) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", service, err)
	}
	entry.store(data)
	return data, nil
}

func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "pipeproof")
	req.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.github && c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := cmp.Or(c.HTTP, &http.Client{}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return nil, ErrNotFound
	case resp.StatusCode == http.StatusTooManyRequests,
		resp.StatusCode == http.StatusForbidden && resp.Header.Get("X-RateLimit-Remaining") == "0":
		return nil, errors.New("the rate limit is used up")
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %s", req.URL.Path, resp.Status)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	if len(data) > maxReplyBytes {
		return nil, fmt.Errorf("the reply to %s is larger than %d MiB", req.URL.Path, maxReplyBytes>>20)
	}
	return data, err
}
