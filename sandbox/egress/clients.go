package egress

import (
	"fmt"
	"html"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

const (
	// trustStore is where every back end puts a spec's CABundle.
	trustStore     = "/etc/ssl/certs/ca-certificates.crt"
	javaTrustStore = sandbox.Home + "/.config/pipeproof/truststore.p12"
)

var (
	proxyVariables = strings.Fields("HTTP_PROXY HTTPS_PROXY http_proxy https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY")
	trustVariables = strings.Fields(`SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT
		NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO`)
	// ownHosts are the sandbox's names for itself.
	ownHosts = []string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "runner"}
)

// Env returns the variables, as NAME=value, that lead a sandbox's tools to the
// proxy and to this machine's registries. They hold no credentials. Loopback and
// the direct hosts, such as a job's services, bypass the proxy.
func (p *Proxy) Env(direct ...string) []string {
	return append(ProxyEnv(direct...), p.registryEnv()...)
}

// ProxyEnv is [Proxy.Env] without the registries.
func ProxyEnv(direct ...string) []string {
	direct = slices.Concat(ownHosts, direct)
	host, port, _ := net.SplitHostPort(sandbox.ProxyAddr)
	bypass := strings.Join(direct, ",") + ",.localhost,127.0.0.0/8"
	env := []string{
		"NO_PROXY=" + bypass, "no_proxy=" + bypass, "NODE_USE_ENV_PROXY=1",
		// An audit is a POST, which would be refused at the end of every install.
		"npm_config_audit=false", "npm_config_update_notifier=false", "PIP_DISABLE_PIP_VERSION_CHECK=1",
		fmt.Sprintf("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s "+
			"-Dhttp.nonProxyHosts=%s|127.*|[::1] -Djavax.net.ssl.trustStore=%s -Djavax.net.ssl.trustStorePassword=%s",
			host, port, strings.Join(direct, "|"), javaTrustStore, javaStorePassword),
	}
	for _, name := range proxyVariables {
		env = append(env, name+"=http://"+sandbox.ProxyAddr)
	}
	for _, name := range trustVariables {
		env = append(env, name+"="+trustStore)
	}
	return env
}

func (p *Proxy) registryEnv() []string {
	env := slices.Clone(p.allowlist.settings.GoEnv)
	set := func(values []string, separator string, names ...string) {
		for _, name := range names {
			if len(values) > 0 {
				env = append(env, name+"="+strings.Join(values, separator))
			}
		}
	}
	if proxies := p.addresses(registry.Go, ""); len(proxies) > 0 {
		set(append(proxies, "direct"), ",", "GOPROXY")
	}
	set(p.addresses(registry.PyPI, ""), " ", "PIP_INDEX_URL", "UV_DEFAULT_INDEX")
	set(p.addresses(registry.PyPI, registry.Extra), " ", "PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL")
	if npm := p.allowlist.mainNPM(); npm != nil {
		set([]string{strings.TrimSuffix(inside(npm), "/")}, "", "COREPACK_NPM_REGISTRY")
	}
	return env
}

func (p *Proxy) addresses(kind registry.Kind, scope string) (list []string) {
	for _, r := range p.allowlist.configured(kind) {
		if r.Scope == scope {
			list = append(list, inside(r.URL))
		}
	}
	return list
}

// inside spells a registry's address as a sandbox must ask for it.
func inside(u *url.URL) string {
	seen := *u
	if isLoopback(u.Hostname()) {
		seen.Host = net.JoinHostPort(HostLoopback, portOf(u))
	}
	return seen.String()
}

// Files returns the settings that variables cannot carry, or that a project's
// own files should override, by their paths in the sandbox's home. They hold no
// credentials and suit every session, so a snapshot may keep them.
func (p *Proxy) Files() map[string][]byte {
	files := map[string][]byte{javaTrustStore: p.authority.javaStore}
	for name, content := range map[string]string{
		".m2/settings.xml": p.mavenSettings(), ".cargo/config.toml": p.cargoSettings(),
		".npmrc": p.npmSettings(), ".yarnrc.yml": p.yarnSettings(),
	} {
		if content != "" {
			files[sandbox.Home+"/"+name] = []byte(content)
		}
	}
	return files
}

func (p *Proxy) npmSettings() string {
	var text strings.Builder
	for _, r := range p.allowlist.ofKind(registry.NPM) {
		fmt.Fprintf(&text, "%s=%s\n", strings.TrimPrefix(r.Scope+":registry", ":"), inside(r.URL))
	}
	return text.String()
}

func (p *Proxy) yarnSettings() string {
	npm := p.allowlist.mainNPM()
	if npm == nil {
		return ""
	}
	return fmt.Sprintf("npmRegistryServer: %q\nenableTelemetry: false\n", strings.TrimSuffix(inside(npm), "/"))
}

func (p *Proxy) cargoSettings() string {
	var text strings.Builder
	for _, r := range p.allowlist.configured(registry.Cargo) {
		if index := "sparse+" + inside(r.URL); r.Scope == "" {
			fmt.Fprintf(&text, "[source.crates-io]\nreplace-with = \"host-mirror\"\n[source.host-mirror]\nregistry = %q\n", index)
		} else {
			fmt.Fprintf(&text, "[registries.%q]\nindex = %q\n", r.Scope, index)
		}
	}
	return text.String()
}

func (p *Proxy) mavenSettings() string {
	host, port, _ := net.SplitHostPort(sandbox.ProxyAddr)
	var proxies, mirrors, repositories strings.Builder
	for _, protocol := range []string{"http", "https"} {
		fmt.Fprintf(&proxies, "<proxy><id>%[1]s</id><protocol>%[1]s</protocol><host>%s</host><port>%s</port>"+
			"<nonProxyHosts>localhost|127.*</nonProxyHosts></proxy>\n", protocol, host, port)
	}
	for i, r := range p.allowlist.configured(registry.Maven) {
		place := fmt.Sprintf("<id>host-%d</id><url>%s</url>", i, html.EscapeString(inside(r.URL)))
		if r.Scope == registry.Extra {
			fmt.Fprintf(&repositories, "<repository>%s</repository>\n", place)
		} else {
			fmt.Fprintf(&mirrors, "<mirror>%s<mirrorOf>%s</mirrorOf></mirror>\n", place, html.EscapeString(r.Scope))
		}
	}
	return fmt.Sprintf("<settings>\n<proxies>\n%s</proxies>\n<mirrors>\n%s</mirrors>\n"+
		"<profiles><profile><id>host</id><repositories>\n%s</repositories></profile></profiles>\n"+
		"<activeProfiles><activeProfile>host</activeProfile></activeProfiles>\n</settings>\n",
		&proxies, &mirrors, &repositories)
}
