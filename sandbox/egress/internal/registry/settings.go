package registry

import (
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Settings is what the host's package managers are configured with.
type Settings struct {
	Registries []Registry
	// GoEnv holds the variables that Go needs besides its proxies, as NAME=value.
	GoEnv []string
	// CAFiles are certificates that the tools trust besides the system's.
	CAFiles []string
}

// Host is the part of a machine that settings are read from.
type Host struct {
	Getenv func(string) string
	// Read returns a file's content, or nothing.
	Read func(path string) string
	Glob func(pattern string) []string
}

// ThisHost reads the real variables and files.
func ThisHost() Host {
	return Host{
		Getenv: os.Getenv,
		Read: func(path string) string {
			content, _ := os.ReadFile(path)
			return string(content)
		},
		Glob: func(pattern string) []string {
			matches, _ := filepath.Glob(pattern)
			return matches
		},
	}
}

type reader struct {
	Host
	Settings
	home, config string
}

// ReadSettings reads the settings of every tool. goEnv is what `go env` prints.
// Settings that their own tool could not read are passed over.
func ReadSettings(host Host, goEnv map[string]string) Settings {
	r := &reader{Host: host, home: host.Getenv("HOME")}
	r.config = cmp.Or(host.Getenv("XDG_CONFIG_HOME"), filepath.Join(r.home, ".config"))
	r.readGo(goEnv)
	r.readPython()
	r.readNPM()
	r.readCargo()
	r.readMaven()
	r.readApt()
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO"} {
		r.CAFiles = append(r.CAFiles, host.Getenv(name))
	}
	r.CAFiles = slices.DeleteFunc(r.CAFiles, func(name string) bool { return name == "" })
	slices.Sort(r.CAFiles)
	r.CAFiles = slices.Compact(r.CAFiles)
	return r.Settings
}

// Replaces reports whether the settings take the place of a kind's default registry.
func (s Settings) Replaces(kind Kind) bool {
	return slices.ContainsFunc(s.Registries, func(r Registry) bool {
		mirrored := strings.Split(r.Scope, ",")
		central := slices.Contains(mirrored, "central") || slices.Contains(mirrored, "*") || slices.Contains(mirrored, "external:*")
		mirrorsCentral := kind == Maven && central && !slices.Contains(mirrored, "!central")
		isMain := r.Scope == "" || mirrorsCentral
		return r.Kind == kind && isMain
	})
}

func (r *reader) add(kind Kind, address, scope, authorization string) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !isWebAddress(u) {
		return
	}
	if u.User != nil {
		password, _ := u.User.Password()
		authorization = basic(u.User.Username(), password)
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	authorization = cmp.Or(authorization, r.netrc(u.Hostname()))
	r.Registries = append(r.Registries, Registry{Kind: kind, URL: u, Scope: scope, Authorization: authorization})
}

func isWebAddress(u *url.URL) bool {
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Hostname() != ""
}

func basic(user, password string) string {
	if user == "" && password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func (r *reader) netrc(host string) string {
	words := strings.Fields(r.Read(cmp.Or(r.Getenv("NETRC"), filepath.Join(r.home, ".netrc"))))
	var machine string
	entry := map[string]string{}
	for i := 0; i+1 < len(words); i++ {
		switch words[i] {
		case "default":
			machine = ""
		case "machine":
			i++
			machine = words[i]
		case "login", "password":
			if i++; machine == host {
				entry[words[i-1]] = words[i]
			}
		}
	}
	return basic(entry["login"], entry["password"])
}

func (r *reader) readGo(env map[string]string) {
	for _, proxy := range strings.FieldsFunc(env["GOPROXY"], func(c rune) bool { return c == ',' || c == '|' }) {
		if !strings.Contains(proxy, "://") && strings.ContainsAny(proxy, ".:") {
			proxy = "https://" + proxy
		}
		r.add(Go, proxy, "", "")
	}
	// GOSUMDB is a name, with an optional key after a plus and an optional URL.
	if sumDB := strings.Fields(env["GOSUMDB"]); len(sumDB) > 0 {
		before := len(r.Registries)
		if name, _, _ := strings.Cut(sumDB[0], "+"); len(sumDB) > 1 {
			r.add(GoSum, sumDB[1], "", "")
		} else if name != "off" {
			r.add(GoSum, "https://"+name, "", "")
		}
		if len(sumDB) > 1 && len(r.Registries) > before {
			sumDB[0] += " " + r.Registries[before].URL.String()
		}
		r.GoEnv = append(r.GoEnv, "GOSUMDB="+sumDB[0])
	}
	if private := env["GONOSUMDB"]; private != "" {
		r.GoEnv = append(r.GoEnv, "GONOSUMDB="+private)
	}
}

// readINI merges the keys of pip's or npm's files, with the last one winning.
func (r *reader) readINI(paths ...string) map[string]string {
	values := map[string]string{}
	for _, path := range paths {
		var last string
		for line := range strings.Lines(r.Read(path)) {
			text := strings.TrimSpace(line)
			key, value, assigns := strings.Cut(text, "=")
			switch {
			case text == "" || strings.ContainsAny(text[:1], "#;["):
			case last != "" && strings.HasPrefix(text, "http") && line[0] != 'h':
				values[last] += " " + text
			case assigns:
				last = strings.TrimSpace(key)
				values[last] = strings.Trim(strings.TrimSpace(value), `"'`)
			}
		}
	}
	return values
}

func (r *reader) readPython() {
	pip := r.readINI("/etc/xdg/pip/pip.conf", "/etc/pip.conf", filepath.Join(r.home, ".pip/pip.conf"),
		filepath.Join(r.config, "pip/pip.conf"), r.Getenv("PIP_CONFIG_FILE"))
	var uv struct {
		IndexURL string `toml:"index-url"`
		Index    []struct {
			URL     string
			Default bool
		}
	}
	_ = toml.Unmarshal([]byte(cmp.Or(r.Read(filepath.Join(r.config, "uv/uv.toml")), r.Read("/etc/uv/uv.toml"))), &uv)
	extras := strings.Fields(cmp.Or(r.Getenv("PIP_EXTRA_INDEX_URL"), pip["extra-index-url"], pip["extra_index_url"]) +
		" " + r.Getenv("UV_EXTRA_INDEX_URL"))
	for _, index := range uv.Index {
		if index.Default {
			uv.IndexURL = index.URL
		} else {
			extras = append(extras, index.URL)
		}
	}
	r.add(PyPI, cmp.Or(r.Getenv("PIP_INDEX_URL"), pip["index-url"], pip["index_url"],
		r.Getenv("UV_DEFAULT_INDEX"), r.Getenv("UV_INDEX_URL"), uv.IndexURL), "", "")
	for _, extra := range extras {
		r.add(PyPI, extra, Extra, "")
	}
	r.CAFiles = append(r.CAFiles, pip["cert"])
}

var placeholder = regexp.MustCompile(`\$\{(?:env\.)?(\w+)\??\}`)

// expand fills in the variables that npm and Maven allow in their settings.
func (r *reader) expand(value string) string {
	return placeholder.ReplaceAllStringFunc(value, func(match string) string {
		return r.Getenv(placeholder.FindStringSubmatch(match)[1])
	})
}

func (r *reader) readNPM() {
	option := func(name string) string {
		return cmp.Or(r.Getenv("npm_config_"+name), r.Getenv("NPM_CONFIG_"+strings.ToUpper(name)))
	}
	npm := r.readINI("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", option("globalconfig"),
		cmp.Or(option("userconfig"), filepath.Join(r.home, ".npmrc")))
	for key, value := range npm {
		npm[key] = r.expand(value)
	}
	npm["registry"] = cmp.Or(option("registry"), npm["registry"])
	for _, key := range slices.Sorted(maps.Keys(npm)) {
		if scope, scoped := strings.CutSuffix(key, ":registry"); scoped && strings.HasPrefix(scope, "@") {
			r.add(NPM, npm[key], scope, npmAuthorization(npm, npm[key]))
		} else if key == "registry" {
			r.add(NPM, npm[key], "", npmAuthorization(npm, npm[key]))
		}
	}
	r.CAFiles = append(r.CAFiles, cmp.Or(option("cafile"), npm["cafile"]))
}

// npmAuthorization looks for credentials under the registry's path, then under each above it.
func npmAuthorization(npm map[string]string, address string) string {
	_, place, _ := strings.Cut(strings.TrimSuffix(address, "/"), "://")
	for place != "" {
		get := func(name string) string { return cmp.Or(npm["//"+place+"/:"+name], npm["//"+place+":"+name]) }
		password, _ := base64.StdEncoding.DecodeString(get("_password"))
		switch {
		case get("_authToken") != "":
			return "Bearer " + get("_authToken")
		case get("_auth") != "":
			return "Basic " + get("_auth")
		case get("username") != "":
			return basic(get("username"), string(password))
		}
		place = place[:max(strings.LastIndexByte(place, '/'), 0)]
	}
	return ""
}

func (r *reader) readCargo() {
	var cargo struct {
		Source map[string]struct {
			Registry    string
			ReplaceWith string `toml:"replace-with"`
		}
		Registries map[string]struct{ Index string }
	}
	var credentials struct {
		Registries map[string]struct{ Token string }
	}
	home := cmp.Or(r.Getenv("CARGO_HOME"), filepath.Join(r.home, ".cargo"))
	_ = toml.Unmarshal([]byte(cmp.Or(r.Read(filepath.Join(home, "config")), r.Read(filepath.Join(home, "config.toml")))), &cargo)
	_ = toml.Unmarshal([]byte(r.Read(filepath.Join(home, "credentials.toml"))), &credentials)
	add := func(name, scope string) {
		token := r.Getenv("CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_TOKEN")
		if index, sparse := strings.CutPrefix(cmp.Or(cargo.Source[name].Registry, cargo.Registries[name].Index), "sparse+"); sparse {
			r.add(Cargo, index, scope, cmp.Or(token, credentials.Registries[name].Token))
		}
	}
	add(cargo.Source["crates-io"].ReplaceWith, "")
	for _, name := range slices.Sorted(maps.Keys(cargo.Registries)) {
		add(name, name)
	}
}

func (r *reader) readMaven() {
	type place struct {
		ID       string `xml:"id"`
		URL      string `xml:"url"`
		MirrorOf string `xml:"mirrorOf"`
		Blocked  bool   `xml:"blocked"`
		Username string `xml:"username"`
		Password string `xml:"password"`
	}
	var maven struct {
		Mirrors      []place `xml:"mirrors>mirror"`
		Repositories []place `xml:"profiles>profile>repositories>repository"`
		Servers      []place `xml:"servers>server"`
	}
	for _, path := range []string{filepath.Join(r.home, ".m2/settings.xml"), "/etc/maven/settings.xml"} {
		_ = xml.Unmarshal([]byte(r.Read(path)), &maven)
	}
	for _, p := range slices.Concat(maven.Mirrors, maven.Repositories) {
		var authorization string
		if i := slices.IndexFunc(maven.Servers, func(server place) bool { return server.ID == p.ID }); i >= 0 {
			authorization = basic(r.expand(maven.Servers[i].Username), r.expand(maven.Servers[i].Password))
		}
		if !p.Blocked {
			r.add(Maven, r.expand(p.URL), cmp.Or(strings.TrimSpace(p.MirrorOf), Extra), authorization)
		}
	}
}

func (r *reader) readApt() {
	files := slices.Concat([]string{"/etc/apt/sources.list"}, r.Glob("/etc/apt/sources.list.d/*.list"), r.Glob("/etc/apt/sources.list.d/*.sources"))
	for _, file := range files {
		for line := range strings.Lines(r.Read(file)) {
			line, _, _ = strings.Cut(line, "#")
			words := strings.Fields(line)
			if len(words) > 0 && slices.Contains([]string{"deb", "URIs:"}, words[0]) {
				for _, word := range words[1:] {
					r.add(Apt, word, Extra, "")
				}
			}
		}
	}
}
