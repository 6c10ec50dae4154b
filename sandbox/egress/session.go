package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// Mode says whether a session may ask real servers.
type Mode int

const (
	// Replay answers from the recording alone.
	Replay Mode = iota
	// Record asks a real server for what the recording lacks, and keeps the answer.
	Record
)

// Session is one sandbox's use of a recording.
type Session struct {
	recording *Recording
	authority *authority
	// intercept, when set, takes every request, and there is no recording.
	intercept    http.Handler
	repositories Repositories
	releases     Releases
	gitSlots     chan struct{}
	mode         Mode
	faults       *faultSet
	journal      journal
	socket       string
	server       *http.Server
	tunnels      *tunnelListener
	life         context.Context
	close        func() error
}

// Open starts a session that listens on a socket of its own.
func (r *Recording) Open(mode Mode, faults ...Fault) (*Session, error) {
	armed, err := newFaultSet(faults)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() != nil {
		return nil, errClosed
	}
	s := &Session{recording: r, mode: mode, faults: armed}
	return s, s.listen(r.life, r.proxy, &r.sessions)
}

// Intercept starts a session in which handler answers every request, whose URL is
// then whole. The proxy dials nothing for it, and it has no RoundTrip.
func (p *Proxy) Intercept(handler http.Handler) (*Session, error) {
	s := &Session{intercept: handler, faults: &faultSet{}}
	return s, s.listen(p.life, p, &p.intercepts)
}

// listen serves on a new socket. The session is in open until it is closed.
func (s *Session) listen(life context.Context, p *Proxy, open *sync.Map) error {
	s.authority, s.socket = p.authority, filepath.Join(p.socketDir, p.newName()+".sock")
	listener, err := net.Listen("unix", s.socket)
	if err != nil {
		return fmt.Errorf("egress: %w", err)
	}
	life, end := context.WithCancel(life)
	s.life = life
	s.serve(listener)
	s.close = sync.OnceValue(func() error {
		defer open.Delete(s)
		defer listener.Close() // the server may not have taken it over yet
		end()
		return s.server.Close()
	})
	open.Store(s, nil)
	return nil
}

// Socket is the path to give a sandbox as its Egress.
func (s *Session) Socket() string { return s.socket }

// Close hangs up on the sandbox. What the session saw can still be read.
func (s *Session) Close() error { return s.close() }

// RoundTrip lets the host itself read through the session's allowlist and
// recording. Faults do not apply. An Authorization header is passed on, and the
// answer to it is never given to a sandbox. A refusal is a [*Refusal].
func (s *Session) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	target := canonical(req.URL)
	a, refusal := s.obtain(req, target, req.Header.Get("Authorization"))
	if refusal != nil {
		return nil, refusal
	}
	content, err := a.open(req.Context())
	if err != nil {
		return nil, err
	}
	length, err := strconv.ParseInt(a.head.Header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", a.head.Status, http.StatusText(a.head.Status)), StatusCode: a.head.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: a.head.Header.Clone(), Body: content, ContentLength: length, Request: req,
	}, nil
}

// obtain finds or records the answer to a request, and notes the outcome.
func (s *Session) obtain(req *http.Request, target *url.URL, authorization string) (*answer, *Refusal) {
	var a *answer
	var source Source
	r, refusal := newRead(req, target)
	if refusal == nil {
		if authorization != "" {
			r.header.Set("Authorization", authorization)
		}
		a, source, refusal = s.answer(req.Context(), r)
	}
	if refusal == nil {
		s.journal.note(req.Method, target, a.head.Status, source)
		return a, nil
	}
	refusal = refuse(target, refusal.Reason, refusal.Detail)
	clientGaveUp := req.Context().Err() != nil
	if !clientGaveUp {
		s.journal.note(req.Method, target, statusFor(refusal), "")
		s.journal.noteRefusal(refusal)
	}
	return nil, refusal
}

func (s *Session) answer(ctx context.Context, r *read) (*answer, Source, *Refusal) {
	if a, refusal := s.filtered(ctx, r); refusal != nil {
		return nil, "", refusal
	} else if a != nil {
		return a, a.source, nil
	}
	return s.recorded(ctx, r)
}

// recorded returns the server's own answer.
func (s *Session) recorded(ctx context.Context, r *read) (*answer, Source, *Refusal) {
	key := r.key()
	a := s.recording.find(key)
	recorded := a != nil
	if !recorded && s.mode == Replay {
		return nil, "", refuse(r.url, NotRecorded, "")
	}
	if !recorded {
		g, allowed := s.permit(r)
		if !allowed {
			return nil, "", refuse(r.url, NotAllowed, "")
		}
		var err error
		a, err = s.recording.record(key, r, g)
		if err != nil {
			return nil, "", refusalFor(r.url, err)
		}
	}
	select {
	case <-a.ready:
	case <-ctx.Done():
		return nil, "", refusalFor(r.url, ctx.Err())
	}
	if recorded {
		return a, FromRecording, a.refusal
	}
	return a, a.source, a.refusal
}

// permit checks r against the allowlist. Yarn's lockfiles name its own mirror
// of npm, so where that mirror is not allowed, the tarball is read from the host's
// npm registry. Yarn still checks it against the lockfile's hash.
func (s *Session) permit(r *read) (grant, bool) {
	list, agent := s.recording.proxy.allowlist, r.header.Get("User-Agent")
	isTarball := strings.Contains(r.url.Path, "/-/") && strings.HasSuffix(r.url.Path, ".tgz")
	if isTarball && strings.HasPrefix(agent, "yarn/") {
		if _, allowed := list.permit(r.url, agent); !allowed && list.mainNPM() != nil {
			r.url = canonical(list.mainNPM().JoinPath(r.url.Path))
		}
	}
	return list.permit(r.url, agent)
}

// statusFor is a 4xx wherever asking again cannot help, so that clients do not wait and retry.
func statusFor(refusal *Refusal) int {
	if refusal.Reason == Unreachable {
		return http.StatusBadGateway
	}
	return http.StatusForbidden
}
