package registry

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// settingsOf reads a host whose variables, files and `go env` are all in one map.
func settingsOf(machine map[string]string) Settings {
	machine["HOME"] = "/h"
	lookUp := func(name string) string { return machine[name] }
	return ReadSettings(Host{Getenv: lookUp, Read: lookUp, Glob: func(pattern string) []string { return []string{pattern} }}, machine)
}

func TestReadSettings(t *testing.T) {
	const userPass = "Basic dXNlcjpwYXNz"
	for name, c := range map[string]struct {
		machine map[string]string
		want    []string
	}{
		"nothing": {machine: map[string]string{}},
		"go": {
			machine: map[string]string{
				"GOPROXY": "a.test|https://b.test/go,file:///cache,direct", "GOSUMDB": "sum.test+key",
				"/h/.netrc": "machine x.test login no password no\nmachine b.test\n login user\n password pass\ndefault login no password no",
			},
			want: []string{"go https://a.test", "go https://b.test/go " + userPass, "go-checksums https://sum.test"},
		},
		"go off": {machine: map[string]string{"GOPROXY": "off", "GOSUMDB": "off"}},
		"pip": {
			machine: map[string]string{
				"/etc/pip.conf":           "[global]\nindex-url = https://system.test/simple",
				"/h/.config/pip/pip.conf": "[global]\n; note\nindex-url = https://user:pass@a.test/simple\nextra-index-url =\n  https://b.test/\n  https://c.test/\n",
			},
			want: []string{"python https://a.test/simple " + userPass, "python https://b.test/ extra", "python https://c.test/ extra"},
		},
		"uv": {
			machine: map[string]string{"/h/.config/uv/uv.toml": "[[index]]\nurl='https://a.test/'\ndefault=true\n[[index]]\nurl='https://b.test/'"},
			want:    []string{"python https://a.test/", "python https://b.test/ extra"},
		},
		"npm": {
			machine: map[string]string{
				"TOKEN": "t", "NPM_CONFIG_REGISTRY": "https://a.test/npm/all/",
				"/h/.npmrc": "registry=https://old.test\n//a.test/npm/:_authToken=${TOKEN}\n@own:registry=\"https://b.test\"\n" +
					"//b.test/:username=user\n//b.test/:_password=cGFzcw==\n",
			},
			want: []string{"npm https://b.test @own " + userPass, "npm https://a.test/npm/all/ Bearer t"},
		},
		"cargo": {
			machine: map[string]string{
				"/h/.cargo/config.toml": "[source.crates-io]\nreplace-with='m'\n[source.m]\nregistry='sparse+https://a.test/'\n" +
					"[registries.own]\nindex='sparse+https://b.test/'",
				"/h/.cargo/credentials.toml": "[registries.own]\ntoken='t'",
			},
			want: []string{"cargo https://a.test/", "cargo https://b.test/ own t"},
		},
		"maven": {
			machine: map[string]string{"PASS": "pass", "/h/.m2/settings.xml": `<settings><mirrors>
				<mirror><id>m</id><url>https://a.test/m2</url><mirrorOf>*</mirrorOf></mirror>
				<mirror><id>b</id><url>http://0.0.0.0/</url><blocked>true</blocked></mirror></mirrors>
				<servers><server><id>m</id><username>user</username><password>${env.PASS}</password></server></servers></settings>`},
			want: []string{"maven https://a.test/m2 * " + userPass},
		},
		"apt": {
			machine: map[string]string{
				"/etc/apt/sources.list":             "deb [arch=amd64] http://a.test/debian stable main # http://no.test\n# deb http://no.test x y",
				"/etc/apt/sources.list.d/*.sources": "Types: deb\nURIs: http://b.test/ubuntu\n",
			},
			want: []string{"apt http://a.test/debian extra", "apt http://b.test/ubuntu extra"},
		},
	} {
		var got []string
		for _, r := range settingsOf(c.machine).Registries {
			got = append(got, strings.Join(strings.Fields(fmt.Sprint(r.Kind, " ", r.URL, " ", r.Scope, " ", r.Authorization)), " "))
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestReplaces(t *testing.T) {
	for scope, want := range map[string]bool{"*": true, "central,other": true, "other": false, "*,!central": false, Extra: false} {
		assert.Equal(t, want, Settings{Registries: []Registry{{Kind: Maven, Scope: scope}}}.Replaces(Maven), scope)
	}
	assert.False(t, Settings{Registries: []Registry{{Kind: NPM, Scope: "@own"}, {Kind: PyPI}}}.Replaces(NPM))
}

func TestImmutable(t *testing.T) {
	for kind, paths := range map[Kind]map[string]bool{
		Go:    {"/m/@v/v1.2.3.mod": true, "/m/@v/list": false, "/m/@latest": false, "/m/@v/v1.zip": false},
		PyPI:  {"/a/six-1.whl.metadata": true, "/simple/six/": false, "/six-1.whl?latest": false},
		Cargo: {"/crates/itoa/1.0.0/download": true, "/it/oa/itoa": false},
		Maven: {"/g/a/1/a-1.jar": true, "/g/a/maven-metadata.xml": false, "/g/a/1-SNAPSHOT/a-1-SNAPSHOT.jar": false},
		GoSum: {"/latest": false},
	} {
		for path, want := range paths {
			u, err := url.Parse(path)
			require.NoError(t, err)
			assert.Equal(t, want, Registry{Kind: kind}.Immutable(u), path)
		}
	}
}

func TestDefaultAsksAToolOnceForEachVersion(t *testing.T) {
	bin, cache := t.TempDir(), t.TempDir()
	tool, runs := filepath.Join(bin, "npm"), filepath.Join(bin, "runs")
	script := fmt.Sprintf("#!/bin/sh\necho \"[$npm_config_registry]\" >>%s\nexec curl -s https://default.test/\n", runs)
	require.NoError(t, os.WriteFile(tool, []byte(script), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("npm_config_registry", "https://mirror.test")
	ask := func() string {
		found, ok := Default(t.Context(), NPM, cache)
		require.True(t, ok)
		assert.Equal(t, "https://default.test/", found.URL.String())
		log, err := os.ReadFile(runs)
		require.NoError(t, err)
		return string(log)
	}
	ask()
	assert.Equal(t, "[]\n", ask())
	require.NoError(t, os.Chtimes(tool, time.Time{}, time.Now().Add(time.Hour)))
	assert.Equal(t, "[]\n[]\n", ask())

	require.NoError(t, os.WriteFile(tool, []byte("#!/bin/sh\nexit 1\n"), 0o755))
	_, ok := Default(t.Context(), NPM, cache)
	assert.False(t, ok, "a tool that asks for nothing")
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{
		"registry=https://u:p@a.test/x\n//a.test/:_authToken=${T}", "machine a.test login u", "deb http://a.test x",
		"[registries.a]\nindex='sparse+https://a.test'", `<a href="https://a.test/p.whl">`, `{"dl":"https://a.test/{crate}"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		host := Host{Getenv: func(string) string { return "" }, Read: func(string) string { return text }, Glob: func(string) []string { return nil }}
		found := ReadSettings(host, map[string]string{"GOPROXY": text, "GOSUMDB": text}).Registries
		for _, kind := range []Kind{PyPI, Cargo} {
			if place, ok := (Registry{Kind: kind}).Downloads([]byte(text)); ok {
				found = append(found, place)
			}
		}
		for _, r := range found {
			assert.NotEmpty(t, r.URL.Hostname())
			assert.Nil(t, r.URL.User)
		}
	})
}
