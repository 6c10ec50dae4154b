package egress

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// What one run may download.
const (
	maxRecordingBytes = 16 << 30
	maxAnswers        = 200_000
)

var (
	errClosed   = errors.New("the recording is closed")
	errTooLarge = errors.New("the run has downloaded more than it may")
)

// droppedHeaders describe the proxy's own connection, or could hold a session
// that a registry opened for the host's credentials.
var droppedHeaders = []string{
	"Connection", "Keep-Alive", "Transfer-Encoding", "Upgrade", "Trailer", "Alt-Svc",
	"Proxy-Authenticate", "Set-Cookie", "Authorization", "Authentication-Info",
}

// Recording holds the answers that one run has been given. The first answer to a
// request, unless it is a transient error, is repeated for the whole run, so that
// a control and its experiments download the same things.
type Recording struct {
	proxy *Proxy
	dir   string
	life  context.Context
	end   context.CancelFunc
	// room is how many more bytes may be downloaded.
	room      atomic.Int64
	downloads sync.WaitGroup
	sessions  sync.Map
	close     func() error

	mu      sync.Mutex
	answers map[string]*answer
	asked   int
}

// NewRecording starts an empty recording.
func (p *Proxy) NewRecording() (*Recording, error) {
	r := &Recording{proxy: p, dir: filepath.Join(p.scratch.Dir, p.newName()), answers: map[string]*answer{}}
	if err := os.Mkdir(r.dir, 0o700); err != nil {
		return nil, err
	}
	r.life, r.end = context.WithCancel(p.life)
	r.room.Store(maxRecordingBytes)
	r.close = sync.OnceValue(r.free)
	p.recordings.Store(r, nil)
	return r, nil
}

// Close ends the recording's sessions and frees it. It may be called twice.
func (r *Recording) Close() error { return r.close() }

func (r *Recording) free() error {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	var errs []error
	for session := range r.sessions.Range {
		errs = append(errs, session.(*Session).Close())
	}
	r.downloads.Wait()
	errs = append(errs, os.RemoveAll(r.dir), r.proxy.shared.trim())
	r.proxy.recordings.Delete(r)
	return errors.Join(errs...)
}

func (r *Recording) find(key string) *answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answers[key]
}

// record starts to download an answer, unless another request just has. The
// download outlives its request, since a replay may read further than that did.
func (r *Recording) record(key string, req *read, g grant) (*answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.life.Err() != nil:
		return nil, errClosed
	case r.answers[key] != nil:
		return r.answers[key], nil
	case r.asked >= maxAnswers:
		return nil, errTooLarge
	}
	r.asked++
	a := newAnswer(filepath.Join(r.dir, r.proxy.newName()))
	r.answers[key] = a
	r.downloads.Go(func() { r.download(key, a, req, g) })
	return a, nil
}

func (r *Recording) forget(key string, a *answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers[key] == a {
		delete(r.answers, key)
	}
}

func (r *Recording) download(key string, a *answer, req *read, g grant) {
	shareable := g.immutable && req.method == http.MethodGet && req.header.Get("Authorization") == ""
	if shareable && r.proxy.shared.reuse(key, a) {
		a.source = FromShared
		close(a.ready)
		return
	}
	ctx, cancel := context.WithCancel(r.life)
	defer cancel()
	res, _, err := r.proxy.upstream.fetch(ctx, req, g, func(next *url.URL) bool { return r.followsRedirect(req, g, next) })
	var file *os.File
	if err == nil {
		defer res.Body.Close()
		file, err = os.Create(a.path)
	}
	if err != nil {
		r.forget(key, a)
		a.refusal = refusalFor(req.url, err)
		close(a.ready)
		return
	}
	defer file.Close()
	for _, name := range droppedHeaders {
		res.Header.Del(name)
	}
	if transient(res.StatusCode) {
		r.forget(key, a)
	}
	a.head, a.source = head{Status: res.StatusCode, Header: res.Header}, FromUpstream
	close(a.ready)

	stalled := time.AfterFunc(stallTimeout, cancel)
	defer stalled.Stop()
	if err := r.store(a, file, res.Body, func() { stalled.Reset(stallTimeout) }); err != nil {
		r.forget(key, a)
		a.advance(0, err)
		return
	}
	if shareable && res.StatusCode == http.StatusOK {
		r.proxy.shared.keep(key, a.head, file)
	}
	a.advance(0, io.EOF)
}

// followsRedirect reports whether the proxy follows a redirect in the client's
// place. It does so when a registry sends it to storage that is off the
// allowlist, which thus stays closed to the job. A target that the request
// itself spelled out is an open redirect, and is left for the allowlist to refuse.
func (r *Recording) followsRedirect(req *read, g grant, next *url.URL) bool {
	next = canonical(next)
	asked, _ := url.QueryUnescape(strings.ToLower(req.url.RequestURI()))
	leavesRegistry := g.registry && next.Host != req.url.Host
	mayBeOpenRedirect := asked == "" || strings.Contains(asked, next.Hostname())
	if !leavesRegistry || mayBeOpenRedirect {
		return false
	}
	// A released file is followed in any case, so that runs can share it.
	if g.immutable {
		return true
	}
	_, allowed := r.proxy.allowlist.permit(next, req.header.Get("User-Agent"))
	return !allowed
}

func (r *Recording) store(a *answer, file *os.File, from io.Reader, progressed func()) error {
	chunk := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(chunk)
		if r.room.Add(-int64(n)) < 0 {
			return errTooLarge
		}
		if _, err := file.Write(chunk[:n]); err != nil {
			return err
		}
		a.advance(int64(n), nil)
		progressed()
		if readErr == io.EOF {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}
