package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
)

// tunnel is the inside of a CONNECT. Nothing is ever relayed blindly: the proxy
// plays the server, and treats what arrives as requests for origin.
type tunnel struct {
	net.Conn
	origin *url.URL
}

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if t, ok := conn.(*tunnel); ok {
		return context.WithValue(ctx, tunnelKey{}, t.origin)
	}
	return ctx
}

func tunnelOf(ctx context.Context) (*url.URL, bool) {
	origin, ok := ctx.Value(tunnelKey{}).(*url.URL)
	return origin, ok
}

// bufferedConn reads through a reader that may already hold its first bytes.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (s *Session) openTunnel(w http.ResponseWriter, target *url.URL) {
	const tlsHandshake = 0x16
	raw, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer context.AfterFunc(s.life, func() { raw.Close() })()
	_, _ = io.WriteString(raw, "HTTP/1.1 200 Connection established\r\n\r\n") // a failure shows in the read
	first, err := buffered.Peek(1)
	if err != nil {
		raw.Close()
		return
	}
	// Some clients tunnel plain HTTP too.
	t := &tunnel{
		Conn:   bufferedConn{Conn: raw, reader: buffered.Reader},
		origin: &url.URL{Scheme: "http", Host: net.JoinHostPort(target.Hostname(), portOf(target))},
	}
	if first[0] == tlsHandshake {
		t.origin.Scheme = "https"
		t.Conn = tls.Server(t.Conn, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				return s.authority.leaf(clip(target.Hostname(), maxHost))
			},
		})
	}
	select {
	case s.tunnels.conns <- t:
	case <-s.life.Done():
		raw.Close()
	}
}

// tunnelListener hands tunnels back to the session's server as new connections.
type tunnelListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newTunnelListener(addr net.Addr) *tunnelListener {
	return &tunnelListener{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return l.addr }
