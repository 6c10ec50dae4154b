package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

// publicAddress is from a range set aside for documentation. It is never dialled.
const publicAddress = "203.0.113.7"

// world is a proxy whose name lookups and dials all end at one server on
// loopback, which plays every host under example.com.
type world struct {
	t     *testing.T
	proxy *Proxy
	// addresses are the names that do not resolve to publicAddress.
	addresses map[string]string

	mu      sync.Mutex
	seen    []*http.Request
	dialled []string
}

// disguised is a connection that claims the address that was asked for.
type disguised struct {
	net.Conn
	remote net.Addr
}

func (d disguised) RemoteAddr() net.Addr { return d.remote }

func newWorld(t *testing.T, opts Options, handler http.HandlerFunc) *world {
	t.Helper()
	w := &world{t: t, addresses: map[string]string{"localhost": "127.0.0.1"}}
	noting := http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
		w.mu.Lock()
		w.seen = append(w.seen, req)
		w.mu.Unlock()
		handler(res, req)
	})
	secure, plain := httptest.NewTLSServer(noting), httptest.NewServer(noting)
	t.Cleanup(secure.Close)
	t.Cleanup(plain.Close)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))

	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	var err error
	w.proxy, err = New(opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.proxy.Close()) })
	up := newUpstream([]string{caFile})
	w.proxy.upstream, w.proxy.allowlist.read = up, up.read
	up.proxyFor = func(*url.URL) (*url.URL, error) { return nil, nil }
	up.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if addr, err := netip.ParseAddr(host); err == nil {
			return []netip.Addr{addr}, nil
		}
		address, special := w.addresses[host]
		if !special {
			address = publicAddress
		}
		addr, err := netip.ParseAddr(address)
		return []netip.Addr{addr}, err
	}
	up.dial = func(_ context.Context, _, addr string) (net.Conn, error) {
		w.mu.Lock()
		w.dialled = append(w.dialled, addr)
		w.mu.Unlock()
		server := plain
		if strings.HasSuffix(addr, ":443") {
			server = secure
		}
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		return disguised{conn, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr))}, err
	}
	return w
}

func allow(entries ...string) Options { return Options{Allow: entries} }

// configure gives the proxy the registries of a host with these variables and files.
func (w *world) configure(settings map[string]string) {
	lookUp := func(name string) string { return settings[name] }
	host := registry.Host{Getenv: lookUp, Read: lookUp, Glob: func(string) []string { return nil }}
	w.proxy.allowlist.settings = registry.ReadSettings(host, settings)
}

func (w *world) requests() []*http.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

func (w *world) recording() *Recording {
	recording, err := w.proxy.NewRecording()
	require.NoError(w.t, err)
	return recording
}

// visitor uses a session as a sandbox does.
type visitor struct {
	*Session
	t      *testing.T
	client *http.Client
}

func (w *world) visit(recording *Recording, mode Mode, faults ...Fault) *visitor {
	session, err := recording.Open(mode, faults...)
	require.NoError(w.t, err)
	roots := x509.NewCertPool()
	require.True(w.t, roots.AppendCertsFromPEM(w.proxy.CABundle()))
	return &visitor{Session: session, t: w.t, client: &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: sandbox.ProxyAddr}),
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", session.Socket()) },
		TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
	}}}
}

// try takes headers as names and values in turn.
func (v *visitor) try(method, address, content string, headers ...string) (int, string, error) {
	req, err := http.NewRequest(method, address, strings.NewReader(content))
	require.NoError(v.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := v.client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return res.StatusCode, string(body), err
}

func (v *visitor) get(address string, headers ...string) (int, string) {
	v.t.Helper()
	return v.send(http.MethodGet, address, "", headers...)
}

func (v *visitor) send(method, address, content string, headers ...string) (int, string) {
	v.t.Helper()
	status, body, err := v.try(method, address, content, headers...)
	require.NoError(v.t, err)
	return status, body
}

func (v *visitor) body(address string, headers ...string) string {
	v.t.Helper()
	status, body := v.get(address, headers...)
	require.Less(v.t, status, 300, body)
	return body
}

func (v *visitor) refuses(address string, reason Reason) {
	v.t.Helper()
	status, body := v.get(address)
	assert.GreaterOrEqual(v.t, status, 400, address)
	assert.Contains(v.t, body, string(reason), address)
}

func echoURL(w http.ResponseWriter, req *http.Request) {
	_, _ = io.WriteString(w, req.Host+req.URL.RequestURI())
}
