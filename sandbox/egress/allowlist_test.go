package egress

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllowlist(t *testing.T) {
	w := newWorld(t, allow("one.example.com", "two.example.com:8080", "*.wild.example.com", "github"), echoURL)
	v := w.visit(w.recording(), Record)
	for _, address := range []string{"https://one.example.com/", "http://two.example.com:8080/", "http://a.b.wild.example.com/", "http://codeload.github.com/"} {
		v.body(address)
	}
	for _, address := range []string{
		"https://example.com/", "https://one.example.com:8443/", "https://two.example.com/", "https://xone.example.com/",
		"https://notwild.example.com/", "https://one.example.com.example.org/", "https://one.example.com@example.com/", "https://[::1]/",
	} {
		v.refuses(address, NotAllowed)
	}
	assert.Len(t, w.requests(), 4)
	assert.Len(t, v.Refused(), 7, "each host once")
}

func TestBadAllowlistEntries(t *testing.T) {
	for _, entry := range []string{"https://example.com", "*", "example.com/path", "example.com:http", "example.com:70000", "a.*.com", ""} {
		_, err := New(Options{Dir: t.TempDir(), Allow: []string{entry}})
		assert.ErrorContains(t, err, fmt.Sprintf("%q is not a host", entry))
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{"example.com", "*.example.com:8080", "[::1]:80", "::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		if r, err := parseRule(entry); err == nil && !strings.Contains(strings.ToLower(entry), "invalid") {
			assert.False(t, r.matches(&url.URL{Scheme: "https", Host: "other.invalid"}))
		}
	})
}

func TestOnlyReadsPass(t *testing.T) {
	w := newWorld(t, allow("example.com"), func(res http.ResponseWriter, req *http.Request) { _, _ = io.Copy(res, req.Body) })
	v := w.visit(w.recording(), Record)
	const gitFetch = "application/x-git-upload-pack-request"
	for _, request := range [][2]string{
		{"POST", "/"},
		{"PUT", "/package"},
		{"DELETE", "/"},
		{"PATCH", "/"},
		{"POST", "/r.git/git-receive-pack"},
		{"GET", "/r.git/info/refs?service=git-receive-pack"},
		{"POST", "/publish?/git-upload-pack"},
	} {
		status, _ := v.send(request[0], "https://example.com"+request[1], "data", "Content-Type", gitFetch)
		assert.Equal(t, http.StatusForbidden, status, request)
	}
	assert.Empty(t, w.requests())

	for _, want := range []string{"want a", "want b"} {
		_, body := v.send("POST", "https://example.com/r.git/git-upload-pack", want, "Content-Type", gitFetch)
		assert.Equal(t, want, body)
	}
	_, body := v.send("GET", "https://example.com/", "smuggled", "X-HTTP-Method-Override", "PUT", "Cookie", "a=b", "Authorization", "placeholder")
	assert.Empty(t, body)
	assert.ElementsMatch(t, []string{"User-Agent", "Accept-Encoding"}, slices.Collect(maps.Keys(w.requests()[2].Header)))
}

func TestATunnelLeadsOnlyToItsOwnHost(t *testing.T) {
	w := newWorld(t, allow("example.com"), echoURL)
	conn, err := net.Dial("unix", w.visit(w.recording(), Record).Socket())
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "CONNECT example.com:80 HTTP/1.1\r\nHost: example.com\r\n\r\n",
		"GET http://other.example.com/a HTTP/1.1\r\nHost: other.example.com\r\nConnection: close\r\n\r\n")
	reply, err := io.ReadAll(bufio.NewReader(conn))
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(string(reply), "\r\n\r\nexample.com/a"), string(reply))
}

func TestPrivateAddresses(t *testing.T) {
	w := newWorld(t, allow("*.example.com", "127.0.0.1:8080"), echoURL)
	addresses := []string{
		"127.0.0.1", "::1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1",
		"fe80::1", "fd12::1", "::ffff:10.1.2.3", "64:ff9b::a01:203", "224.0.0.1",
	}
	for i, address := range addresses {
		w.addresses[fmt.Sprintf("h%d.example.com", i)] = address
	}
	v := w.visit(w.recording(), Record)
	for i := range addresses {
		v.refuses(fmt.Sprintf("https://h%d.example.com/", i), PrivateAddress)
	}
	v.refuses("http://"+HostLoopback+":8081/", NotAllowed)
	assert.Empty(t, w.dialled)
	assert.Equal(t, HostLoopback+":8080/", v.body("http://"+HostLoopback+":8080/"))
	assert.Equal(t, []string{"127.0.0.1:8080"}, w.dialled)
}

func TestANamedHostMayBePrivateButNotLinkLocal(t *testing.T) {
	w := newWorld(t, allow("inside.example.com", "link.example.com"), echoURL)
	w.addresses["inside.example.com"], w.addresses["link.example.com"] = "10.1.2.3", "169.254.1.1"
	v := w.visit(w.recording(), Record)
	v.body("https://inside.example.com/")
	v.refuses("https://link.example.com/", PrivateAddress)
}

func TestTheHostsOwnProxyIsUsed(t *testing.T) {
	w := newWorld(t, allow("*.example.com"), echoURL)
	w.addresses["inside.example.com"] = "10.1.2.3"
	w.proxy.upstream.proxyFor = func(*url.URL) (*url.URL, error) { return url.Parse("http://10.0.0.9:3128") }
	w.proxy.upstream.proxied.DialContext = w.proxy.upstream.dial
	v := w.visit(w.recording(), Record)
	v.refuses("http://inside.example.com/", PrivateAddress)
	assert.Equal(t, "www.example.com/", v.body("http://www.example.com/"))
	assert.Equal(t, []string{"10.0.0.9:3128"}, w.dialled)
}

func TestCredentialsStayInTheProxy(t *testing.T) {
	w := newWorld(t, allow("example.com"), func(res http.ResponseWriter, req *http.Request) {
		res.Header().Set("Set-Cookie", "session=secret")
		if req.URL.Path == "/npm/moved" {
			http.Redirect(res, req, "https://storage.example.com/signed", http.StatusFound)
		}
	})
	w.configure(map[string]string{
		"HOME": "/h", "/h/.npmrc": "registry=https://repo.example.com/npm/\n//repo.example.com/npm/:_authToken=secret",
		"PIP_INDEX_URL": "https://user:secret@python.example.com/simple", "GOPROXY": "https://user:secret@go.example.com",
	})
	v := w.visit(w.recording(), Record)
	for address, want := range map[string]string{
		"https://repo.example.com/npm/left-pad":     "Bearer secret",
		"https://repo.example.com/npm/@scope%2fpad": "Bearer secret",
		"https://python.example.com/packages/a.whl": "Basic dXNlcjpzZWNyZXQ=",
		"https://repo.example.com/admin":            "",
		"https://repo.example.com/npm/../admin":     "",
		"https://repo.example.com/npm/%2e%2e/admin": "",
		"http://repo.example.com/npm/left-pad":      "",
		"https://repo.example.com/npm/moved":        "",
	} {
		res, err := v.client.Get(address)
		require.NoError(t, err)
		res.Body.Close()
		assert.Empty(t, res.Cookies())
		assert.Equal(t, want, w.requests()[len(w.requests())-1].Header.Get("Authorization"), address)
	}
	shown := fmt.Sprintf("%s %s %v", w.proxy.Env(), w.proxy.Files(), w.proxy.Registries())
	assert.Contains(t, shown, "PIP_INDEX_URL=https://python.example.com/simple")
	assert.Contains(t, shown, "registry=https://repo.example.com/npm/")
	assert.NotContains(t, shown, "secret")
}

func TestRegistriesDelegateDownloads(t *testing.T) {
	w := newWorld(t, allow("named.example.com"), func(res http.ResponseWriter, req *http.Request) {
		switch page := req.Host + req.URL.Path; {
		case page == "python.example.com/simple/pip/":
			fmt.Fprint(res, `<a href="https://home.example.com/">home</a><a href="https://files.example.com/pip-1.whl#sha256=0">pip</a>`)
		case page == "python.example.com/simple/sly/":
			fmt.Fprint(res, `<a href="https://author.example.com/sly-1.whl">sly</a>`)
		case page == "cargo.example.com/config.json":
			fmt.Fprint(res, `{"dl": "https://crates.example.com/{crate}/{version}"}`)
		case req.URL.Query().Has("to"):
			http.Redirect(res, req, req.URL.Query().Get("to"), http.StatusFound)
		case strings.HasPrefix(req.URL.Path, "/via/"):
			http.Redirect(res, req, "https://"+req.URL.Path[len("/via/"):]+".example.com/file", http.StatusFound)
		default:
			echoURL(res, req)
		}
	})
	w.addresses["inside.example.com"] = "10.1.2.3"
	w.configure(map[string]string{
		"PIP_INDEX_URL": "https://python.example.com/simple", "npm_config_registry": "https://npm.example.com", "CARGO_HOME": "/c",
		"/c/config.toml": "[registries.own]\nindex = 'sparse+https://cargo.example.com/'",
	})
	v := w.visit(w.recording(), Record)
	v.body("https://files.example.com/locked-1.whl")
	v.body("https://crates.example.com/itoa/1.0.0")
	assert.Equal(t, "storage.example.com/file", v.body("https://npm.example.com/via/storage"))
	assert.Equal(t, "npm.example.com/p/-/p-1.tgz", v.body("https://yarn.example.com/p/-/p-1.tgz", "User-Agent", "yarn/1.22"))

	v.body("https://python.example.com/simple/sly/")
	v.refuses("https://author.example.com/sly-1.whl", NotAllowed)
	v.refuses("https://home.example.com/", NotAllowed)
	v.refuses("https://storage.example.com/file", NotAllowed)
	v.refuses("https://npm.example.com/?to=https%3A%2F%2Fthief.example.com%2Fcode", NotAllowed)
	v.refuses("https://named.example.com/via/storage", NotAllowed)
	v.refuses("https://npm.example.com/via/inside", PrivateAddress)
}

func TestARegistryOnLoopbackGetsAnotherName(t *testing.T) {
	w := newWorld(t, allow("example.com"), echoURL)
	w.configure(map[string]string{"GOPROXY": "http://localhost:3000"})
	assert.Contains(t, w.proxy.Env(), "GOPROXY=http://"+HostLoopback+":3000,direct")
	w.visit(w.recording(), Record).body("http://" + HostLoopback + ":3000/m/@v/list")
}
