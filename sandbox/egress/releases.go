package egress

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/sandbox/egress/internal/listing"
	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

// Releases says which releases the registries seem to have. The zero value is all of them.
// Only lists of versions change, so a file that a lockfile names can always be had.
type Releases struct {
	// AsOf hides those that were made later.
	AsOf time.Time
	// Ceilings hide the higher versions of single packages. Python's names are in their normal form.
	Ceilings map[string]string
}

// AllReleases hides nothing from a request that has it in its User-Agent. It is for the tools that Pipeproof itself installs.
const AllReleases = "pipeproof-all-releases"

// maxListing bounds a list that is filtered, since it is held in memory. npm's largest are about 40 MiB.
const maxListing = 128 << 20

// ShowReleases must be called before the session's first request.
func (s *Session) ShowReleases(releases Releases) { s.releases = releases }

// filtered returns a registry's list of versions without the hidden ones. It is nil for
// any other request, and for a list that cannot be filtered, which is then passed on as it is.
func (s *Session) filtered(ctx context.Context, r *read) (*answer, *Refusal) {
	agent := r.header.Get("User-Agent")
	hidesNothing := s.releases.AsOf.IsZero() && len(s.releases.Ceilings) == 0
	if hidesNothing || r.method != http.MethodGet || strings.Contains(agent, AllReleases) {
		return nil, nil
	}
	home, path, found := s.recording.proxy.allowlist.listingAt(r.url, agent)
	if !found {
		return nil, nil
	}
	format := listing.Formats[home.Kind]
	limit := listing.Limit{Time: s.releases.AsOf, Version: s.releases.Ceilings[format.Package(path)]}
	if limit == (listing.Limit{}) {
		return nil, nil
	}
	key := fmt.Sprintf("%s %d %s", r.key(), limit.Time.Unix(), limit.Version)
	if known := s.recording.find(key); known != nil {
		return known, nil
	}
	// The lists that it is made from are recorded, so a replay can filter them again.
	get := func(method, path, accept string) ([]byte, http.Header, error) {
		return s.readWhole(ctx, method, addressIn(home, r.url, path), accept, agent)
	}
	page, err := format.Filter(listing.Request{Path: path, Accept: r.header.Get("Accept"), Limit: limit, Get: get})
	if errors.Is(err, listing.ErrUndated) {
		s.journal.noteUndated(string(home.Kind))
	}
	// Passing the request on would show every release, if the registry answers the second time.
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Reason == Unreachable {
		return nil, refusal
	}
	if err != nil {
		return nil, nil
	}
	return s.recording.keep(key, page), nil
}

// addressIn keeps the scheme and host by which the client reached the registry.
func addressIn(home registry.Registry, asked *url.URL, path string) *url.URL {
	prefix := strings.TrimSuffix(home.URL.Path, "/") + "/"
	address := &url.URL{Scheme: asked.Scheme, Host: asked.Host, Path: prefix + path}
	if home.Kind == registry.NPM {
		address.RawPath = prefix + strings.Replace(path, "/", "%2f", 1) // as npm writes a scope
	}
	return address
}

func (s *Session) readWhole(ctx context.Context, method string, address *url.URL, accept, agent string) ([]byte, http.Header, error) {
	r := &read{method: method, url: address, header: http.Header{"User-Agent": {agent}, "Accept-Encoding": {"gzip"}}}
	if accept != "" {
		r.header.Set("Accept", accept)
	}
	a, _, refusal := s.recorded(ctx, r)
	if refusal != nil {
		return nil, nil, refusal
	}
	if transient(a.head.Status) {
		return nil, nil, refuse(address, Unreachable, http.StatusText(a.head.Status))
	}
	if a.head.Status != http.StatusOK {
		return nil, nil, errors.New(http.StatusText(a.head.Status))
	}
	stored, err := a.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer stored.Close()
	var content io.ReadCloser = stored
	if a.head.Header.Get("Content-Encoding") == "gzip" && method == http.MethodGet {
		if content, err = gzip.NewReader(stored); err != nil {
			return nil, nil, err
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, content, maxListing))
	return body, a.head.Header, err
}

// keep adds a page that the proxy made itself. It returns nil if there is no room.
func (r *Recording) keep(key string, page listing.Page) *answer {
	a := newAnswer(filepath.Join(r.dir, r.proxy.newName()))
	if r.room.Add(-int64(len(page.Body))) < 0 || os.WriteFile(a.path, page.Body, 0o600) != nil {
		return nil
	}
	a.source = FromRecording
	a.head = head{Status: http.StatusOK, Header: http.Header{"Content-Type": {page.ContentType}, "Content-Length": {strconv.Itoa(len(page.Body))}}}
	a.advance(int64(len(page.Body)), io.EOF)
	close(a.ready)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[key] = a
	return a
}

// listingAt finds the registry in which u is a package's list of versions, and its path there.
// One server may hold several registries, so the one with the longest address wins.
func (a *allowlist) listingAt(u *url.URL, agent string) (home registry.Registry, path string, found bool) {
	search := func(registries []registry.Registry) {
		for _, r := range registries {
			rest, inside := strings.CutPrefix(u.Path, strings.TrimSuffix(r.URL.Path, "/")+"/")
			format, known := listing.Formats[r.Kind]
			isNearer := !found || len(rest) < len(path)
			if inside && known && isNearer && onHostOf(r, u) && format.Package(rest) != "" {
				home, path, found = r, rest, true
			}
		}
	}
	search(a.settings.Registries)
	if _, isConfigured := grantFrom(a.settings.Registries, u); isConfigured {
		return home, path, found
	}
	for _, kind := range kindsFor(agent) {
		if search(a.ofKind(kind)); found {
			break
		}
	}
	return home, path, found
}
