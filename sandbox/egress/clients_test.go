package egress

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

// The sandbox's tools must read from its files what the host's tools read from theirs.
func TestFilesCarryTheHostsMirrors(t *testing.T) {
	w := newWorld(t, allow("example.com"), echoURL)
	w.configure(map[string]string{
		"HOME": "/h", "/h/.npmrc": "@own:registry=https://own.example.com/\nregistry=https://npm.example.com/",
		"/h/.cargo/config.toml": "[source.crates-io]\nreplace-with='m'\n[source.m]\nregistry='sparse+https://cargo.example.com/'\n" +
			"[registries.own]\nindex='sparse+https://own.example.com/cargo/'",
		"/h/.m2/settings.xml": "<settings><mirrors><mirror><url>https://maven.example.com/a&amp;b</url><mirrorOf>*</mirrorOf></mirror></mirrors>" +
			"<profiles><profile><repositories><repository><url>https://own.example.com/m2</url></repository></repositories></profile></profiles></settings>",
	})
	files := w.proxy.Files()
	inside := registry.ReadSettings(registry.Host{
		Getenv: func(name string) string { return map[string]string{"HOME": sandbox.Home}[name] },
		Read:   func(path string) string { return string(files[path]) },
		Glob:   func(string) []string { return nil },
	}, nil)
	assert.Len(t, inside.Registries, 6)
	assert.Equal(t, w.proxy.allowlist.settings.Registries, inside.Registries)
}

func TestServicesBypassTheProxy(t *testing.T) {
	env := newWorld(t, allow("example.com"), echoURL).proxy.Env("postgres")
	assert.Contains(t, env, "no_proxy=localhost,127.0.0.1,::1,0.0.0.0,runner,postgres,.localhost,127.0.0.0/8")
}
