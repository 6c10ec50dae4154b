package registry

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const probeTimeout = time.Minute

// probe makes a tool ask for a package with no settings but a proxy. In its
// arguments and files, ADDR, PORT and DIR stand for the proxy and a scratch folder.
type probe struct {
	args  string
	env   []string
	files map[string]string
	// path is where the protocol puts the registry on its host, which a proxy is not told.
	path string
}

// probes lists, for each kind, the tools that can tell its default registry.
var probes = map[Kind][]probe{
	NPM: {{args: "npm view probe --userconfig DIR/user --globalconfig DIR/global --cache DIR --no-update-notifier", path: "/"}},
	PyPI: {
		{args: "pip3 " + pipArgs, env: []string{"PIP_CONFIG_FILE=" + os.DevNull}, path: "/simple/"},
		{args: "uv pip compile --no-config --no-cache DIR/in", files: map[string]string{"in": "probe"}, path: "/simple/"},
		{args: "python3 -m pip " + pipArgs, env: []string{"PIP_CONFIG_FILE=" + os.DevNull}, path: "/simple/"},
	},
	Cargo: {{
		args: "cargo fetch", env: []string{"CARGO_HOME=DIR/home", "CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse"}, path: "/",
		files: map[string]string{
			"Cargo.toml": "[package]\nname='p'\nversion='0.0.0'\n[lib]\npath='lib.rs'\n[dependencies]\nprobe='1'\n[workspace]\n",
			"lib.rs":     "",
		},
	}},
	Maven: {{
		args: "mvn -B -s DIR/s.xml -gs DIR/s.xml -Dmaven.repo.local=DIR/repo probe:probe:1:probe", path: "/",
		env: []string{"MAVEN_OPTS=-XX:TieredStopAtLevel=1"},
		files: map[string]string{"s.xml": "<settings><proxies><proxy><protocol>https</protocol>" +
			"<host>127.0.0.1</host><port>PORT</port></proxy></proxies></settings>"},
	}},
}

const pipArgs = "download --isolated --no-cache-dir --disable-pip-version-check --proxy http://ADDR probe"

// Default returns the registry that a kind's tool uses when nothing is
// configured, if such a tool is installed. Answers are remembered in cacheDir
// for as long as the tool is unchanged.
func Default(ctx context.Context, kind Kind, cacheDir string) (Registry, bool) {
	for _, p := range probes[kind] {
		program, err := exec.LookPath(strings.Fields(p.args)[0])
		if err != nil {
			continue
		}
		info, err := os.Stat(program)
		if err != nil {
			continue
		}
		note := filepath.Join(cacheDir, fmt.Sprintf("%s-%.8x", kind, sha256.Sum256(fmt.Append(nil, program, info.ModTime().UnixNano(), info.Size()))))
		remembered, _ := os.ReadFile(note)
		host, whole := strings.CutSuffix(string(remembered), "\n")
		if !whole {
			host, err = p.run(ctx, program)
			if err != nil {
				continue
			}
			_ = os.MkdirAll(cacheDir, 0o700)
			_ = os.WriteFile(note, []byte(host+"\n"), 0o600) // at worst the tool is asked again
		}
		return Registry{Kind: kind, URL: &url.URL{Scheme: "https", Host: strings.TrimSuffix(host, ":443"), Path: p.path}}, true
	}
	return Registry{}, false
}

// run returns the host that the tool asks its proxy for. Nothing is forwarded.
func (p probe) run(ctx context.Context, program string) (string, error) {
	dir, err := os.MkdirTemp("", "pipeproof-probe-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cmd, err := p.command(ctx, program, dir, listener.Addr().String())
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // it is killed as soon as it has asked
		listener.Close()
	}()
	defer func() { cancel(); <-ended }()

	conn, err := listener.Accept()
	if err != nil {
		return "", fmt.Errorf("%s ended without a request", program)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return "", err
	}
	return request.Host, nil
}

func (p probe) command(ctx context.Context, program, dir, addr string) (*exec.Cmd, error) {
	_, port, _ := net.SplitHostPort(addr)
	fill := strings.NewReplacer("ADDR", addr, "PORT", port, "DIR", dir).Replace
	for name, content := range p.files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(fill(content)), 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.CommandContext(ctx, program)
	for _, arg := range strings.Fields(p.args)[1:] {
		cmd.Args = append(cmd.Args, fill(arg))
	}
	cmd.Env = toolEnv()
	for _, entry := range append([]string{"https_proxy=http://ADDR", "HTTPS_PROXY=http://ADDR", "http_proxy=http://ADDR"}, p.env...) {
		cmd.Env = append(cmd.Env, fill(entry))
	}
	cmd.Dir = dir
	// Version managers start the real tool as a child, so the whole group is killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd, nil
}

// toolEnv is what a tool needs in order to start, and none of its settings.
func toolEnv() (env []string) {
	for _, name := range []string{"PATH", "HOME", "JAVA_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT", "PYENV_VERSION"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// GoEnv returns Go's settings for modules. With no Go installed, only its variables count.
func GoEnv(ctx context.Context) map[string]string {
	env := map[string]string{"GOPROXY": os.Getenv("GOPROXY"), "GOSUMDB": os.Getenv("GOSUMDB"), "GONOSUMDB": os.Getenv("GONOSUMDB")}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOSUMDB")
	// No repository's go.mod may choose the toolchain that runs here.
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "GOTOOLCHAIN=local")
	if output, err := cmd.Output(); err == nil {
		_ = json.Unmarshal(output, &env) // the variables stand if it cannot be read
	}
	return env
}
