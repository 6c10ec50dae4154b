package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serverWith reads the settings from an environment of only these NAME=value pairs.
func serverWith(t *testing.T, pairs string) (Server, error) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "PIPEPROOF_") {
			t.Setenv(name, "")
		}
	}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return ServerFromEnv()
}

func TestEitherGitHubURLGivesTheOther(t *testing.T) {
	for pairs, want := range map[string]string{
		"":                                   "https://github.com https://api.github.com",
		"GITHUB_WEB_URL=https://github.com/": "https://github.com https://api.github.com",
		"GITHUB_WEB_URL=https://git.example": "https://git.example https://git.example/api/v3",
		"GITHUB_V3_API_URL=https://api.git.example/api/v3/":                       "https://api.git.example https://api.git.example/api/v3",
		"GITHUB_V3_API_URL=https://api.acme.ghe.com":                              "https://acme.ghe.com https://api.acme.ghe.com",
		"GITHUB_WEB_URL=https://a.example GITHUB_V3_API_URL=https://b.example/v3": "https://a.example https://b.example/v3",
	} {
		server, err := serverWith(t, pairs)
		require.NoError(t, err)
		assert.Equal(t, want, server.GitHub.WebURL+" "+server.GitHub.APIURL, pairs)
	}
}

func TestPrivateKeyComesFromAFileOrOneLine(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(file, []byte("a\nb"), 0o600))
	for _, pair := range []string{`GITHUB_APP_PRIVATE_KEY=a\nb`, "GITHUB_APP_PRIVATE_KEY_FILE=" + file} {
		server, err := serverWith(t, "GITHUB_APP_INTEGRATION_ID=1 "+pair)
		require.NoError(t, err)
		assert.Contains(t, server.Secrets(), "a\nb")
	}
}

func TestWrongServerVariableIsNamed(t *testing.T) {
	for _, pairs := range []string{
		"GITHUB_APP_INTEGRATION_ID=Iv1.abc", "GITHUB_APP_INTEGRATION_ID=1", "GITHUB_APP_PRIVATE_KEY=a",
		"GITHUB_APP_PRIVATE_KEY_FILE=/absent", "GITHUB_APP_PRIVATE_KEY_FILE=a GITHUB_APP_PRIVATE_KEY=b",
		"GITHUB_WEB_URL=github.com", "PIPEPROOF_OSV_URL=none", "PIPEPROOF_OFFLINE=maybe",
		"PIPEPROOF_SANDBOX_JOBS=0", "PIPEPROOF_DAILY_ATTACKS=many", "PIPEPROOF_LOG_LEVEL=loud", "PIPEPROOF_OPERATOR_TOKEN=short",
	} {
		name, _, _ := strings.Cut(pairs, "=")
		_, err := serverWith(t, pairs)
		assert.ErrorContains(t, err, name)
	}
}

func FuzzParseOrigin(f *testing.F) {
	for _, seed := range []string{"https://CI.example.com/", "http://[::1]:8080", "https://a;b", "https://user@host", "https://host/path", "https://a)b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if origin, err := ParseOrigin(text); err == nil {
			assert.Regexp(t, `^https?://[a-z0-9._:\[\]-]+$`, origin)
		}
	})
}
