package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	dialTimeout  = 10 * time.Second
	stallTimeout = 2 * time.Minute
	maxRedirects = 5
)

// reach says how far into the host's own networks a request may go.
type reach int

const (
	reachPublic  reach = iota
	reachPrivate       // also loopback and private networks
	reachAny           // also link-local addresses, where clouds keep credentials
)

var errPrivateAddress = errors.New("not a public address")

var (
	// notPublic are the ranges that netip does not know for private: this network,
	// shared and benchmark space, and those that carry an IPv4 address inside IPv6.
	notPublic = prefixes("0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/96 64:ff9b:1::/48 2001::/32 2002::/16 fec0::/10")
	// cloudServices are metadata services that lie outside the link-local ranges.
	cloudServices = prefixes("100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32")
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(list string) (parsed []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

// reachNeeded classifies an address.
func reachNeeded(addr netip.Addr) reach {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	within := func(prefix netip.Prefix) bool { return prefix.Contains(addr) }
	switch {
	case addr.IsLoopback():
		return reachPrivate
	case !addr.IsGlobalUnicast() || slices.ContainsFunc(cloudServices, within):
		return reachAny
	case addr.IsPrivate() || slices.ContainsFunc(notPublic, within):
		return reachPrivate
	}
	return reachPublic
}

// upstream reads from real servers.
type upstream struct {
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	// proxyFor names the host's own proxy, if it has one.
	proxyFor func(*url.URL) (*url.URL, error)
	// Each reach has its own pool, so that a request never reuses a connection that it could not have opened.
	direct  [reachAny + 1]*http.Transport
	proxied *http.Transport
	trust   func()
}

func newUpstream(caFiles []string) *upstream {
	u := &upstream{
		lookup:   net.DefaultResolver.LookupNetIP,
		dial:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		proxyFor: httpproxy.FromEnvironment().ProxyFunc(),
		proxied:  newTransport(),
	}
	u.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return u.proxyFor(r.URL) }
	for allowed := range u.direct {
		u.direct[allowed] = newTransport()
		u.direct[allowed].DialContext = func(ctx context.Context, _, addr string) (net.Conn, error) {
			return u.dialWithin(ctx, addr, reach(allowed))
		}
	}
	// Parsing a trust store takes tens of milliseconds, which a run with no request should not pay.
	u.trust = sync.OnceFunc(func() {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		for _, name := range caFiles {
			content, _ := os.ReadFile(name) // a missing one shows as an untrusted server
			roots.AppendCertsFromPEM(content)
		}
		for _, transport := range append(u.direct[:], u.proxied) {
			transport.TLSClientConfig.RootCAs = roots
		}
	})
	return u
}

func newTransport() *http.Transport {
	return &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: 32, MaxConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 256 << 10,
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: stallTimeout,
	}
}

func (u *upstream) close() {
	for _, transport := range append(u.direct[:], u.proxied) {
		transport.CloseIdleConnections()
	}
}

// dialWithin dials the same address that it checked, so that DNS cannot change its answer in between.
func (u *upstream) dialWithin(ctx context.Context, hostPort string, allowed reach) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addrs, err := u.lookup(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	err = errPrivateAddress
	for _, addr := range addrs {
		if reachNeeded(addr) > allowed {
			continue
		}
		var conn net.Conn
		conn, err = u.dial(ctx, "tcp", net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// send makes one request, and says how private the address that answered was.
func (u *upstream) send(req *http.Request, allowed reach) (*http.Response, reach, error) {
	u.trust()
	if proxy, _ := u.proxyFor(req.URL); proxy != nil {
		// The host's proxy does the dialling, so the name is judged as it resolves here, if it does.
		addrs, _ := u.lookup(req.Context(), "ip", req.URL.Hostname())
		if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return reachNeeded(addr) > allowed }) {
			return nil, reachPublic, errPrivateAddress
		}
		res, err := u.proxied.RoundTrip(req)
		return res, reachPublic, err
	}
	reached := reachPublic
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if addr, err := netip.ParseAddrPort(info.Conn.RemoteAddr().String()); err == nil {
			reached = min(reachNeeded(addr.Addr()), reachPrivate)
		}
	}}
	res, err := u.direct[allowed].RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	return res, reached, err
}

// fetch reads a URL, and follows the redirects that follow accepts. Another server
// gets no credentials, and a public server cannot redirect to a private one.
func (u *upstream) fetch(ctx context.Context, r *read, g grant, follow func(*url.URL) bool) (*http.Response, reach, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, reachPublic, err
	}
	req.Header, req.Host = r.header.Clone(), r.hostHeader
	if g.authorization != "" {
		req.Header.Set("Authorization", g.authorization)
	}
	res, reached, err := u.send(req, g.reach)
	for hops := 0; err == nil && res.StatusCode/100 == 3 && r.method != http.MethodPost; hops++ {
		next, _ := res.Location()
		if next == nil || !follow(next) {
			break
		}
		res.Body.Close()
		if hops == maxRedirects {
			return nil, reached, errors.New("too many redirects")
		}
		req = req.Clone(ctx)
		if next.Host != req.URL.Host || next.Scheme != req.URL.Scheme {
			req.Header.Del("Authorization")
		}
		req.URL, req.Host = next, ""
		res, reached, err = u.send(req, reached)
	}
	return res, reached, err
}

// read returns a small page of a registry, for the proxy's own use.
func (u *upstream) read(ctx context.Context, page *url.URL, g grant) ([]byte, reach, error) {
	const limit = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	r := &read{method: http.MethodGet, url: page, header: http.Header{"Accept": {"text/html, */*;q=0.1"}, "User-Agent": {"pipeproof"}}}
	res, reached, err := u.fetch(ctx, r, g, func(*url.URL) bool { return true })
	if err != nil {
		return nil, reached, err
	}
	defer res.Body.Close()
	if transient(res.StatusCode) {
		return nil, reached, fmt.Errorf("%s answered %s", page.Host, res.Status)
	}
	content, err := io.ReadAll(io.LimitReader(res.Body, limit))
	return content, reached, err
}

// transient reports whether asking again may give another answer.
func transient(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
