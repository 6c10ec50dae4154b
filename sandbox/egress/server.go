package egress

import (
	"context"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

func (s *Session) serve(listener net.Listener) {
	s.tunnels = newTunnelListener(listener.Addr())
	s.server = &http.Server{
		Handler:           http.HandlerFunc(s.route),
		BaseContext:       func(net.Listener) context.Context { return s.life },
		ConnContext:       withTunnel,
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(io.Discard, "", 0), // a job's broken requests are not the operator's concern
	}
	// Both end only when the session closes them.
	go func() { _ = s.server.Serve(listener) }()
	go func() { _ = s.server.Serve(s.tunnels) }()
}

func (s *Session) route(w http.ResponseWriter, req *http.Request) {
	target := *req.URL
	origin, tunnelled := tunnelOf(req.Context())
	if tunnelled {
		target.Scheme, target.Host = origin.Scheme, origin.Host
	}
	if target.Host == "" && s.intercept == nil {
		http.Error(w, "pipeproof: this is a proxy, so a request must name a whole URL", http.StatusBadRequest)
		return
	}
	connect := req.Method == http.MethodConnect && !tunnelled
	if connect {
		target.Scheme = "https"
	}
	u := canonical(&target)
	if !tunnelled {
		if _, due := s.faults.fire(u, FaultDNS); due {
			s.journal.note(req.Method, u, http.StatusBadGateway, "")
			w.Header().Set("Proxy-Status", "pipeproof; error=dns_error")
			http.Error(w, "could not resolve host: "+u.Hostname(), http.StatusBadGateway)
			return
		}
	}
	switch {
	case connect:
		if s.intercept != nil {
			s.journal.note(req.Method, u, http.StatusOK, "")
		}
		s.openTunnel(w, u)
	case s.intercept != nil:
		req.URL = u
		s.intercept.ServeHTTP(w, req)
	case s.serveRepository(w, req, u), serveActionsCache(w, req, u):
	case s.passFaults(w, req, u):
		s.respond(w, req, u)
	}
}

// passFaults applies a fault that is due, and reports whether the request goes on.
func (s *Session) passFaults(w http.ResponseWriter, req *http.Request, u *url.URL) bool {
	fault, _ := s.faults.fire(u, FaultStatus, FaultReset, FaultDelay)
	switch fault.Kind {
	case FaultStatus:
		s.journal.note(req.Method, u, fault.status(), "")
		http.Error(w, http.StatusText(fault.status()), fault.status())
		return false
	case FaultReset:
		s.journal.note(req.Method, u, 0, "")
		panic(http.ErrAbortHandler)
	case FaultDelay:
		select {
		case <-time.After(fault.Delay):
		case <-req.Context().Done():
			s.journal.note(req.Method, u, 0, "")
			panic(http.ErrAbortHandler)
		}
	}
	return true
}

func (s *Session) respond(w http.ResponseWriter, req *http.Request, u *url.URL) {
	a, refusal := s.obtain(req, u, "")
	if refusal != nil {
		// The detail can describe the host's network, so it stays out of the sandbox.
		http.Error(w, "pipeproof: "+refusal.Host+": "+string(refusal.Reason), statusFor(refusal))
		return
	}
	content, err := a.open(req.Context())
	if err == nil {
		defer content.Close()
		maps.Copy(w.Header(), a.head.Header.Clone())
		err = s.send(w, req, u, content)
	}
	if err != nil {
		if _, end := a.await(req.Context(), 1<<62); end != io.EOF && req.Context().Err() == nil { //nolint:errorlint // see body.whole
			s.journal.noteRefusal(refusalFor(u, end))
		}
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
}

func (s *Session) send(w http.ResponseWriter, req *http.Request, u *url.URL, content *body) error {
	status, ranged := content.answer.head.Status, req.Header.Get("Range") != ""
	hasContent := status == http.StatusOK && req.Method != http.MethodHead
	needsWholeBody := ranged || s.faults.mayCut(u)
	if !hasContent || !needsWholeBody {
		w.WriteHeader(status)
		_, err := io.Copy(w, content)
		return err
	}
	whole, err := content.whole()
	if err != nil {
		return err
	}
	if whole.Size() > 0 && !ranged {
		if _, due := s.faults.fire(u, FaultCut); due {
			w.Header().Set("Content-Length", strconv.FormatInt(whole.Size(), 10))
			_, _ = io.CopyN(w, whole, whole.Size()/2)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}
	w.Header().Del("Content-Length")
	http.ServeContent(w, req, "", time.Time{}, whole)
	return nil
}
