package egress

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxURL      = 8 << 10
	maxGitQuery = 8 << 20
)

// passedHeaders are all that a server learns of a request besides its URL.
// Without ranges and conditions, every recorded answer is whole; without
// credentials, a job's placeholder secrets are not refused.
var passedHeaders = []string{"Accept", "User-Agent", "Content-Type", "Content-Encoding", "Git-Protocol"}

// read is a request that changes nothing, cut down to what is sent upstream.
type read struct {
	method string
	url    *url.URL
	// hostHeader keeps [HostLoopback] in the links that a server writes.
	hostHeader string
	header     http.Header
	body       []byte
}

// newRead checks that req only reads. target is where it is really going,
// whatever its Host header says.
func newRead(req *http.Request, target *url.URL) (*read, *Refusal) {
	r := &read{method: req.Method, url: new(*target), header: http.Header{}}
	if r.url.Hostname() == HostLoopback {
		r.hostHeader, r.url.Host = r.url.Host, net.JoinHostPort("localhost", portOf(r.url))
	}
	for _, name := range passedHeaders {
		if values := req.Header.Values(name); len(values) > 0 {
			r.header[name] = values
		}
	}
	if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
		r.header.Set("Accept-Encoding", "gzip")
	}
	gitFetch := req.Method == http.MethodPost && strings.HasSuffix(target.Path, "/git-upload-pack") &&
		req.Header.Get("Content-Type") == "application/x-git-upload-pack-request"
	isHTTP := target.Scheme == "http" || target.Scheme == "https"
	switch {
	case !isHTTP || len(target.String()) > maxURL:
		return nil, refuse(target, NotAllowed, "not an HTTP address of a usual length")
	case gitFetch && req.Body != nil:
		var err error
		r.body, err = io.ReadAll(io.LimitReader(req.Body, maxGitQuery+1))
		if err != nil || len(r.body) > maxGitQuery {
			return nil, refuse(target, NotARead, "the git request is cut short or too large")
		}
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		return nil, refuse(target, NotARead, fmt.Sprintf("%.20s is not a read", req.Method))
	case target.Query().Get("service") == "git-receive-pack":
		return nil, refuse(target, NotARead, "git push is not a read")
	}
	return r, nil
}

// canonical returns a copy of u in the one spelling that keys, rules and faults use.
func canonical(u *url.URL) *url.URL {
	c := &url.URL{Scheme: strings.ToLower(u.Scheme), Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}
	c.Host = net.JoinHostPort(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), portOf(u))
	c.Host = strings.TrimSuffix(c.Host, ":"+portOf(&url.URL{Scheme: c.Scheme}))
	if c.Path == "" {
		c.Path = "/"
	}
	return c
}

// key is equal for requests that one answer serves.
func (r *read) key() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", r.method, r.url, r.hostHeader)
	for _, name := range []string{"Accept", "Accept-Encoding", "Git-Protocol", "Authorization"} {
		fmt.Fprintf(hash, " %q", r.header.Values(name))
	}
	hash.Write(r.body)
	return fmt.Sprintf("%x", hash.Sum(nil))
}
