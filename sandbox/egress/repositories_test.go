package egress

import (
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRepositoryURLs(t *testing.T) {
	for address, want := range map[string]repositoryRequest{
		"https://github.com/acme/shop.git/info/refs":                    {name: "acme/shop", form: "info/refs", ref: "HEAD"},
		"https://github.com/acme/shop.js/git-upload-pack":               {name: "acme/shop.js", form: "git-upload-pack", ref: "HEAD"},
		"https://github.com/acme/shop/archive/refs/tags/v1.2.tar.gz":    {name: "acme/shop", form: "tar.gz", ref: "refs/tags/v1.2"},
		"https://codeload.github.com/acme/shop/zip/main":                {name: "acme/shop", form: "zip", ref: "main"},
		"https://api.github.com/repos/acme/shop/tarball":                {name: "acme/shop", form: "tar", ref: "HEAD"},
		"https://raw.githubusercontent.com/acme/shop/refs/heads/a/b/c":  {name: "acme/shop", form: "raw", ref: "refs/heads/a", file: "b/c"},
		"https://github.com/acme/shop/releases/download/v1/shop.tar.gz": {},
		"https://github.com/acme/shop/git-receive-pack":                 {},
		"https://github.com/acme/../info/refs":                          {},
		"https://example.com/acme/shop/info/refs":                       {},
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		got, _ := parseRepositoryURL(u)
		assert.Equal(t, want, got, address)
	}
}

func FuzzRepositoryURL(f *testing.F) {
	f.Add("/acme/shop/archive/v1.zip")
	f.Fuzz(func(t *testing.T, path string) {
		if asked, ok := parseRepositoryURL(&url.URL{Host: "github.com", Path: path}); ok {
			require.True(t, filepath.IsLocal(asked.name), asked.name)
		}
	})
}

func TestTheWordDownloadsAllowsTheMakersHostsAndNoOther(t *testing.T) {
	w := newWorld(t, allow("downloads"), func(http.ResponseWriter, *http.Request) {})
	for address, want := range map[string]bool{
		"https://services.gradle.org/distributions/": true,
		"https://rubygems.org/versions":              true,
		"https://github.com/":                        false,
		"https://nodejs.org.example.com/":            false,
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		g, allowed := w.proxy.allowlist.permit(u, "")
		assert.Equal(t, want, allowed, address)
		assert.Equal(t, reachPublic, g.reach, address)
	}
}
