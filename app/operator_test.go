package app_test

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/doctor"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

// statusOverHTTP10 asks as nginx does with its default settings.
func statusOverHTTP10(t *testing.T, server, path string) int {
	t.Helper()
	address := strings.TrimPrefix(server, "http://")
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: %s\r\n\r\n", path, address)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestRunsAndMetricsNeedATokenOnceThereIsAPublicAddress(t *testing.T) {
	t.Parallel()
	const token = "the operator's own token"
	w := apptest.Start(t, nil, nil, func(s *config.Server) { s.OperatorToken = token })
	for address, withoutToken := range map[string]int{
		"http://localhost:8080":         http.StatusOK,
		"https://pipeproof.example.com": http.StatusUnauthorized,
	} {
		w.Settings.URL = address
		w.Restart()
		for _, path := range []string{"/runs", "/metrics"} {
			status, _ := get(t, w.App.URL+path)
			assert.Equal(t, withoutToken, status, address+path)
			status, _ = get(t, w.App.URL+path, "Authorization", "Bearer "+token)
			assert.Equal(t, http.StatusOK, status, address+path)
			assert.Equal(t, http.StatusUnauthorized, statusOverHTTP10(t, w.App.URL, path), address+path)
		}
		status, _ := get(t, w.App.URL+"/healthz")
		assert.Equal(t, http.StatusOK, status, address)
	}
}

// examined returns the checks of an installation by their names.
func examined(t *testing.T, settings config.Server) map[string]doctor.Check {
	t.Helper()
	checks := map[string]doctor.Check{}
	for _, check := range app.ExamineInstallation(t.Context(), settings) {
		assert.Equal(t, check.Status == doctor.OK, check.Mend == "", "%s says how to mend it, unless it passed", check.Name)
		checks[check.Name] = check
	}
	return checks
}

func assertCheck(t *testing.T, check doctor.Check, status doctor.Status, says string) {
	t.Helper()
	assert.Equal(t, status, check.Status, check)
	assert.Contains(t, check.Detail+"\n"+check.Mend, says)
}

func TestDoctorExaminesAnInstallation(t *testing.T) {
	t.Parallel()
	w := apptest.Start(t, idleEngine{}, nil)
	w.Hub.SetUnkindness(fakehub.Unkindness{RateLimit: 5000})
	checks := examined(t, w.Settings)
	assertCheck(t, checks["github/deliveries"], doctor.Warn, "no webhook lately")
	assertCheck(t, checks["github/rate-limit/acme"], doctor.Warn, "knows none of its repositories")

	require.NoError(t, w.Hub.Install(t.Context(), "acme"))
	checks = examined(t, w.Settings)
	for name, says := range map[string]string{
		"github/clock": "from GitHub's", "github/key": "GitHub knows it", "github/deliveries": "all arrived",
		"github/permissions/acme": "are granted", "github/rate-limit/acme": "of 5000 requests are left",
	} {
		assertCheck(t, checks[name], doctor.OK, says)
	}

	w.Settings.GitHub.WebhookSecret = "not the one on the App's page"
	w.Restart()
	require.Error(t, w.Hub.Install(t.Context(), "acme"))
	granted := app.Permissions()
	granted["checks"] = "read"
	w.Hub.SetPermissions(granted)
	w.Hub.SetUnkindness(fakehub.Unkindness{RateLimit: 1})
	checks = examined(t, w.Settings)
	assertCheck(t, checks["github/deliveries"], doctor.Warn, "GITHUB_APP_WEBHOOK_SECRET")
	assertCheck(t, checks["github/permissions/acme"], doctor.Fail, "checks: write")
	assertCheck(t, checks["github/rate-limit/acme"], doctor.Warn, "0 of 1 requests are left")

	anotherApp := w.Settings
	anotherApp.GitHub.AppID++
	assertCheck(t, examined(t, anotherApp)["github/key"], doctor.Fail, "GITHUB_APP_INTEGRATION_ID")
	assert.Empty(t, examined(t, config.Server{Host: config.Host{DataDir: t.TempDir()}}), "there is no App to examine")
}

func TestDoctorBlamesTheClockWhenGitHubsDiffers(t *testing.T) {
	t.Parallel()
	for _, offset := range []time.Duration{-time.Hour, time.Hour} {
		github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(offset).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusUnauthorized)
		}))
		t.Cleanup(github.Close)
		key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(hubtest.Key())})
		checks := examined(t, config.Server{
			Host:   config.Host{DataDir: t.TempDir()},
			GitHub: config.GitHub{WebURL: github.URL, APIURL: github.URL, AppID: fakehub.AppID, PrivateKey: string(key)},
		})
		assertCheck(t, checks["github/clock"], doctor.Fail, "time synchronisation")
		assertCheck(t, checks["github/key"], doctor.Fail, "clock")
	}
}
