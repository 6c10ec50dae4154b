package egress_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/bwrap"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// tool is a real package manager with a job that downloads one small package.
type tool struct {
	name string
	// locate prints the folder in which the tool is installed.
	locate string
	script string
	// artifact ends the URL of the package's file.
	artifact string
}

var tools = []tool{
	{
		name: "go", locate: "go env GOROOT", artifact: "v1.6.0.zip",
		script: "go mod init job && go get github.com/google/uuid@v1.6.0",
	},
	{
		name: "pip", locate: pythonHome, artifact: ".whl",
		script: "python3 -m pip install --retries 0 --target lib six==1.16.0 && test -f lib/six.py",
	},
	{
		name: "uv", locate: pythonHome + `; dirname "$(dirname "$(readlink -f "$(command -v uv)")")"`, artifact: ".whl",
		script: "UV_HTTP_RETRIES=0 uv pip install --target lib six==1.16.0 && test -f lib/six.py",
	},
	{
		name: "npm", locate: `node -p 'path.resolve(process.execPath, "../..")'`, artifact: ".tgz",
		script: "npm install --fetch-retries 0 is-number@7.0.0 && test -f node_modules/is-number/index.js",
	},
	{
		name: "cargo", locate: "rustc --print sysroot", artifact: "1.0.11/download",
		script: `cargo init -q --vcs none --name job && echo 'itoa = "=1.0.11"' >>Cargo.toml && CARGO_NET_RETRY=0 cargo fetch`,
	},
	{
		// A build extension is the least that makes Maven download, since it needs no plugin.
		name: "mvn", locate: `dirname "$(dirname "$(readlink -f "$(command -v mvn)")")"`, artifact: "hamcrest-core-1.3.jar",
		script: `echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId><version>1</version>
			<build><extensions><extension><groupId>org.hamcrest</groupId><artifactId>hamcrest-core</artifactId><version>1.3</version>
			</extension></extensions></build></project>' >pom.xml && MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -B -q validate \
			-Daether.connector.http.retryHandler.count=0`,
	},
}

const pythonHome = "python3 -c 'import sys; print(sys.base_prefix)'"

// job runs scripts in fresh sandboxes that leave through one proxy.
type job struct {
	backend sandbox.Backend
	proxy   *egress.Proxy
	mounts  []sandbox.Mount
	path    string
}

func newJob(t *testing.T, proxy *egress.Proxy, locate string) *job {
	t.Helper()
	backend, err := bwrap.New(bwrap.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	j := &job{backend: backend, proxy: proxy}
	homes, err := exec.Command("sh", "-ec", locate).Output()
	require.NoError(t, err, "a package manager is missing: run .ci/setup test")
	for home := range strings.FieldsSeq(string(homes)) {
		if !strings.HasPrefix(home, "/usr") {
			j.mounts = append(j.mounts, sandbox.Mount{Source: home, Target: home})
		}
		j.path += filepath.Join(home, "bin") + ":"
	}
	return j
}

func (j *job) run(t *testing.T, recording *egress.Recording, mode egress.Mode, script string, faults ...egress.Fault) (int, string, *egress.Session) {
	t.Helper()
	session, err := recording.Open(mode, faults...)
	require.NoError(t, err)
	defer session.Close()
	box, err := j.backend.Create(t.Context(), sandbox.Spec{Mounts: j.mounts, Egress: session.Socket(), CABundle: j.proxy.CABundle()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, box.Destroy()) }()
	for path, content := range j.proxy.Files() {
		require.NoError(t, box.WriteFile(t.Context(), path, content, 0o644))
	}
	var output bytes.Buffer
	exit, err := box.Exec(t.Context(), sandbox.Command{
		Args: []string{"sh", "-c", "mkdir job && cd job && " + script}, Stdout: &output, Stderr: &output, Timeout: 3 * time.Minute,
		Env: append(j.proxy.Env(), "HOME="+sandbox.Home, "PATH="+j.path+"/usr/local/bin:/usr/bin:/bin"),
	})
	require.NoError(t, err)
	return exit.Code, output.String(), session
}

func TestRealPackageManagers(t *testing.T) {
	proxy, err := egress.New(egress.Options{Dir: t.TempDir(), Allow: []string{"registries"}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, proxy.Close()) })

	for _, tool := range tools {
		t.Run(tool.name, func(t *testing.T) {
			t.Parallel()
			_, err := exec.LookPath(tool.name)
			require.NoError(t, err, "run .ci/setup test, and put .tools/bin on PATH")
			j := newJob(t, proxy, tool.locate)
			recording, err := proxy.NewRecording()
			require.NoError(t, err)

			code, output, recorded := j.run(t, recording, egress.Record, tool.script)
			require.Zero(t, code, "%s\n%v", output, recorded.Refused())
			assert.Empty(t, recorded.Refused())
			requests := recorded.Requests()
			at := slices.IndexFunc(requests, func(r egress.Request) bool { return strings.HasSuffix(r.URL, tool.artifact) })
			require.GreaterOrEqual(t, at, 0, "the package was not among %v", requests)

			code, output, replayed := j.run(t, recording, egress.Replay, tool.script)
			require.Zero(t, code, output)
			require.NotEmpty(t, replayed.Requests())
			for _, request := range replayed.Requests() {
				assert.Equal(t, egress.FromRecording, request.Source, request.URL)
			}

			for _, kind := range []egress.FaultKind{egress.FaultStatus, egress.FaultReset, egress.FaultDNS, egress.FaultCut} {
				fault := egress.Fault{Kind: kind, URL: requests[at].URL, Times: -1}
				code, output, faulted := j.run(t, recording, egress.Replay, tool.script, fault)
				assert.NotZero(t, code, "%s\n%s", kind, output)
				assert.NotEmpty(t, faulted.FaultsFired(), kind)
			}
			delay := egress.Fault{Kind: egress.FaultDelay, URL: requests[at].URL, Delay: 100 * time.Millisecond}
			code, output, delayed := j.run(t, recording, egress.Replay, tool.script, delay)
			assert.Zero(t, code, output)
			assert.Len(t, delayed.FaultsFired(), 1)
		})
	}
}

// localJob is a job that may read from one server on the host's loopback, at the address returned.
func localJob(t *testing.T, handler http.Handler) (*job, *egress.Recording, *httptest.Server, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	proxy, err := egress.New(egress.Options{Dir: t.TempDir(), Allow: []string{server.Listener.Addr().String()}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, proxy.Close()) })
	recording, err := proxy.NewRecording()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return newJob(t, proxy, "true"), recording, server, "http://" + net.JoinHostPort(egress.HostLoopback, port)
}

func TestRealCurl(t *testing.T) {
	j, recording, server, address := localJob(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "content")
	}))
	code, output, _ := j.run(t, recording, egress.Record, "curl -fsS "+address)
	require.Zero(t, code, output)
	server.Close()

	for kind, exit := range map[egress.FaultKind]int{
		egress.FaultStatus: 22, egress.FaultReset: 52, egress.FaultDNS: 22, egress.FaultDelay: 28, egress.FaultCut: 18,
	} {
		fault := egress.Fault{Kind: kind, Delay: time.Hour}
		script := "curl -fs -m 1 " + address + " -o part; echo $?; curl -fsS " + address
		_, output, session := j.run(t, recording, egress.Replay, script, fault)
		assert.Equal(t, fmt.Sprintf("%d\ncontent", exit), output, kind)
		assert.Len(t, session.FaultsFired(), 1, kind)
	}

	_, output, session := j.run(t, recording, egress.Replay, "curl -s https://example.com/; curl -s http://localhost:1/; echo $?")
	assert.Equal(t, "pipeproof: example.com: not in the recording\n7\n", output, "curl trusts the proxy, and loopback bypasses it")
	assert.Len(t, session.Requests(), 1)
}

func TestRealGit(t *testing.T) {
	root := t.TempDir()
	prepare := exec.Command("sh", "-ec", `git init -q repo; cd repo; echo content >file; git add file
		git -c user.name=test -c user.email=test@example.com commit -qm first; git config http.receivepack true; command -v git`)
	prepare.Dir = root
	git, err := prepare.Output()
	require.NoError(t, err)
	j, recording, server, address := localJob(t, &cgi.Handler{
		Path: strings.TrimSpace(string(git)), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	clone := "git clone -q " + address + "/repo . && cat file"
	code, output, session := j.run(t, recording, egress.Record, clone+" && git push -q origin HEAD:refs/heads/new")
	assert.NotZero(t, code, output)
	require.Len(t, session.Refused(), 1, output)
	assert.Equal(t, egress.NotARead, session.Refused()[0].Reason)

	server.Close()
	_, output, _ = j.run(t, recording, egress.Replay, clone)
	assert.Equal(t, "content\n", output)
}
