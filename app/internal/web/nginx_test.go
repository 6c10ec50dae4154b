package web_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

// The proxy keeps nginx's defaults, so it adds no header that would give a stranger away.
const nginxSettings = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s ssl; ssl_certificate key.pem; ssl_certificate_key key.pem;
		location / { proxy_pass %s; }
	}
}`

// startNginx returns the address of a proxy with TLS, and a transport that trusts its certificate.
func startNginx(t *testing.T, upstream string) (string, http.RoundTripper) {
	// The proxy takes over this server's port and certificate.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate, address, dir := lender.TLS.Certificates[0], lender.Listener.Addr().String(), t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key.pem"), both, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxSettings, address, upstream), 0o600))
	nginx := exec.CommandContext(t.Context(), "nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf")
	nginx.Stderr = os.Stderr
	require.NoError(t, nginx.Start(), ".ci/setup installs nginx")
	t.Cleanup(func() { _ = nginx.Wait() }) // the test's end kills it
	await(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return lender.URL, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
}

func TestSetupAndSignInBehindNginxWithAMistypedAddress(t *testing.T) {
	t.Parallel()
	hub := hubtest.Start(t, nil)
	server := startApp(t, bareSettings(t), &scripted{})
	public, trusting := startNginx(t, server.URL)
	hub.DeliverThrough(trusting)
	repo, err := hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: "orders", Private: true})
	require.NoError(t, err)
	_, err = repo.Commit(t.Context(), "main", fakehub.Files{ciFile: workflow("go test ./...")})
	require.NoError(t, err)
	elsewhere := httptest.NewServer(http.NotFoundHandler())
	defer elsewhere.Close()

	b := openBrowser(t)
	b.open(public + server.SetupLink[len(server.URL):])
	b.fill("organisation", "acme")
	b.fill("github", hub.URL)
	b.fill("url", elsewhere.URL)
	b.press("Register on GitHub")
	b.press("Create GitHub App")
	b.see("Install Pipeproof")
	b.press("acme")
	b.see("GitHub could not deliver")
	b.fill("url", public)
	b.press("Change the address")
	b.see(public + "/auth/callback")
	hub.SetCallbackURL(public + "/auth/callback")
	b.press("Send them again")
	b.see("1 of 1 repository audited")
	b.press("Sign in with GitHub")
	b.press(fakehub.Maintainer)
	b.see("acme/orders")
	b.until(fmt.Sprintf(`location.origin === %q`, public))

	b.open(public + "/runs")
	b.fill("repo", "basket")
	b.press("Filter")
	b.see("No runs here")
	b.until(`(location.search && history.back(), true)`)
	b.until(`!location.search && document.forms[1].repo.value === ''`)

	stranger := newClient(t, public)
	stranger.http.Transport = trusting
	for _, accepts := range []string{"text/html", "*/*"} {
		stranger.header.Set("Accept", accepts)
		for _, path := range []string{"/", "/runs", "/metrics", "/setup", "/settings", "/api/v1/runs", "/api/v1/status", "/repos/acme/orders/badge.svg"} {
			got := stranger.get(path)
			assert.NotEqual(t, http.StatusOK, got.status, path)
			assert.NotContains(t, got.body, "run_id", path)
		}
	}
}
