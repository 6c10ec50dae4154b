package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

// hostGroups are the words of the allowlist that stand for public hosts.
var hostGroups = map[string][]string{
	"github": {"github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"},
	// The makers' own downloads, and the registries that this machine has no settings for.
	"downloads": {
		"services.gradle.org", "downloads.gradle.org", "plugins.gradle.org", "plugins-artifacts.gradle.org", "repo.gradle.org",
		"nodejs.org", "repo.yarnpkg.com", "bun.sh", "astral.sh", "releases.astral.sh",
		"go.dev", "golang.org", "dl.google.com", "static.rust-lang.org", "sh.rustup.rs",
		"rubygems.org", "index.rubygems.org", "packagist.org", "repo.packagist.org", "getcomposer.org",
		"api.nuget.org", "dot.net", "builds.dotnet.microsoft.com",
		"registry-1.docker.io", "auth.docker.io", "production.cloudflare.docker.com", "production.cloudfront.docker.com",
		"ghcr.io", "quay.io", "*.quay.io", "mcr.microsoft.com", "*.data.mcr.microsoft.com",
	},
}

// defaultKinds are those whose default registry must be asked of a tool, cheapest first.
var defaultKinds = []registry.Kind{registry.Cargo, registry.NPM, registry.PyPI, registry.Maven}

// agents maps a word of a User-Agent to the kind of registry that the client probably wants.
var agents = map[string]registry.Kind{
	"cargo": registry.Cargo, "npm": registry.NPM, "pip": registry.PyPI, "uv/": registry.PyPI,
	"poetry": registry.PyPI, "maven": registry.Maven, "gradle": registry.Maven,
}

// grant is permission to read one URL.
type grant struct {
	reach reach
	// registry says that the URL is a registry's, whose redirects are followed.
	registry      bool
	immutable     bool
	authorization string
}

// rule is an entry of the allowlist. An empty port stands for 80 and 443.
type rule struct {
	host, port string
	reach      reach
}

type allowlist struct {
	life     context.Context
	rules    []rule
	settings registry.Settings
	// defaults are found only when a request needs them, since that runs the tools.
	defaults map[registry.Kind]func() []registry.Registry
	read     func(ctx context.Context, page *url.URL, g grant) ([]byte, reach, error)

	mu        sync.Mutex
	downloads map[string]*downloadsPlace
}

// downloadsPlace is where a registry keeps its files.
type downloadsPlace struct {
	mu      sync.Mutex
	place   registry.Registry
	reach   reach
	staleAt time.Time
}

func newAllowlist(life context.Context, entries []string, cacheDir string) (*allowlist, error) {
	a := &allowlist{life: life, defaults: map[registry.Kind]func() []registry.Registry{}, downloads: map[string]*downloadsPlace{}}
	if len(entries) == 0 {
		entries = []string{"registries", "github", "downloads"}
	}
	for _, entry := range entries {
		switch {
		case entry == "registries":
			a.addRegistries(cacheDir)
		case hostGroups[entry] != nil:
			for _, host := range hostGroups[entry] {
				a.rules = append(a.rules, rule{host: host})
			}
		default:
			r, err := parseRule(entry)
			if err != nil {
				return nil, err
			}
			a.rules = append(a.rules, r)
		}
	}
	return a, nil
}

func (a *allowlist) addRegistries(cacheDir string) {
	a.settings = registry.ReadSettings(registry.ThisHost(), registry.GoEnv(a.life))
	for _, kind := range defaultKinds {
		if a.settings.Replaces(kind) {
			continue
		}
		a.defaults[kind] = sync.OnceValue(func() []registry.Registry {
			if found, ok := registry.Default(a.life, kind, cacheDir); ok {
				return []registry.Registry{found}
			}
			return nil
		})
	}
}

var hostPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?$`)

func parseRule(entry string) (rule, error) {
	r := rule{host: strings.ToLower(strings.Trim(entry, "[]")), reach: reachPrivate}
	validPort := true
	if host, port, err := net.SplitHostPort(strings.ToLower(entry)); err == nil {
		_, err = netip.ParseAddrPort("0.0.0.0:" + port)
		r.host, r.port, validPort = host, port, err == nil
	}
	if _, err := netip.ParseAddr(r.host); err == nil {
		r.reach = reachAny
	} else if strings.HasPrefix(r.host, "*.") {
		r.reach = reachPublic // anyone may own a name below it
	}
	validHost := r.reach == reachAny || hostPattern.MatchString(r.host)
	if !validPort || !validHost {
		return rule{}, fmt.Errorf(`the allowlist entry %q is not a host, host:port, *.domain, "registries", "github" or "downloads"`, entry)
	}
	return r, nil
}

func (r rule) matches(u *url.URL) bool {
	allowedPorts := []string{r.port}
	if r.port == "" {
		allowedPorts = []string{"80", "443"}
	}
	if !slices.Contains(allowedPorts, portOf(u)) {
		return false
	}
	if domain, wild := strings.CutPrefix(r.host, "*"); wild {
		return strings.HasSuffix(u.Hostname(), domain)
	}
	return sameHost(r.host, u.Hostname())
}

func portOf(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}

func sameHost(a, b string) bool {
	bothLoopback := isLoopback(a) && isLoopback(b)
	return bothLoopback || strings.EqualFold(a, b)
}

func isLoopback(host string) bool { return host == "localhost" || host == "127.0.0.1" || host == "::1" }

// onHostOf reports whether u is on a registry's server. Images and hosts differ
// in whether they reach a public registry by HTTP or HTTPS.
func onHostOf(r registry.Registry, u *url.URL) bool {
	return rule{host: r.URL.Hostname(), port: r.URL.Port()}.matches(u)
}

// permit decides whether u may be read. agent only orders the search.
func (a *allowlist) permit(u *url.URL, agent string) (grant, bool) {
	if g, ok := grantFrom(a.settings.Registries, u); ok {
		return g, true
	}
	for _, r := range a.rules {
		if r.matches(u) {
			return grant{reach: r.reach}, true
		}
	}
	for _, kind := range kindsFor(agent) {
		registries := a.ofKind(kind)
		if g, ok := grantFrom(registries, u); ok {
			return g, true
		}
		for _, r := range registries {
			if place, reach := a.downloadsOf(r); place.URL != nil && onHostOf(place, u) {
				return grant{reach: reach, registry: true, immutable: place.Immutable(u)}, true
			}
		}
	}
	return grant{}, false
}

func kindsFor(agent string) []registry.Kind {
	for word, kind := range agents {
		if strings.Contains(strings.ToLower(agent), word) {
			return slices.Concat([]registry.Kind{kind}, defaultKinds)
		}
	}
	return defaultKinds
}

// grantFrom merges the registries on u's host, since one server may hold several.
func grantFrom(registries []registry.Registry, u *url.URL) (g grant, ok bool) {
	for _, r := range registries {
		if onHostOf(r, u) {
			g = grant{
				reach: reachPrivate, registry: true, immutable: g.immutable || r.Immutable(u),
				authorization: cmp.Or(g.authorization, r.AuthorizationFor(u)),
			}
		}
	}
	return g, g.registry
}

func (a *allowlist) configured(kind registry.Kind) []registry.Registry {
	return slices.DeleteFunc(slices.Clone(a.settings.Registries), func(r registry.Registry) bool { return r.Kind != kind })
}

func (a *allowlist) ofKind(kind registry.Kind) []registry.Registry {
	if find := a.defaults[kind]; find != nil {
		return append(a.configured(kind), find()...)
	}
	return a.configured(kind)
}

// registries leaves out Go's checksum database, which Go first asks its proxy for.
func (a *allowlist) registries() []registry.Registry {
	var asking sync.WaitGroup
	for _, find := range a.defaults {
		asking.Go(func() { find() })
	}
	asking.Wait()
	var all []registry.Registry
	for _, kind := range slices.Concat([]registry.Kind{registry.Go}, defaultKinds, []registry.Kind{registry.Apt}) {
		all = append(all, a.ofKind(kind)...)
	}
	return all
}

// mainNPM returns the registry of the npm packages that have no scope.
func (a *allowlist) mainNPM() *url.URL {
	for _, r := range a.ofKind(registry.NPM) {
		if r.Scope == "" {
			return r.URL
		}
	}
	return nil
}

// downloadsOf asks a registry where its files are. That place may be on a
// private network only if the registry itself is.
func (a *allowlist) downloadsOf(r registry.Registry) (registry.Registry, reach) {
	const keepAnswer, keepFailure = time.Hour, 5 * time.Second
	page := r.DownloadsPage()
	if page == nil {
		return registry.Registry{}, reachPublic
	}
	a.mu.Lock()
	d := a.downloads[page.String()]
	if d == nil {
		d = &downloadsPlace{}
		a.downloads[page.String()] = d
	}
	a.mu.Unlock()

	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().After(d.staleAt) {
		content, reached, err := a.read(a.life, page, grant{reach: reachPrivate, registry: true, authorization: r.Authorization})
		d.staleAt = time.Now().Add(keepFailure)
		if err == nil {
			d.place, _ = r.Downloads(content)
			d.reach, d.staleAt = reached, time.Now().Add(keepAnswer)
		}
	}
	return d.place, d.reach
}
