package conformance

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

// echoServer listens on the host, and counts who reaches it.
func echoServer(t *testing.T, network, addr string) (string, *atomic.Int32) {
	listener, err := net.Listen(network, addr)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	var visits atomic.Int32
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			visits.Add(1)
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String(), &visits
}

// publicDir is a folder that any user of the host could read.
func publicDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "public-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func testHostIsHidden(t *testing.T, tg target) {
	dir := publicDir(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("secret"), 0o644))
	m := tg.start(t, sandbox.Spec{})

	m.fail("cat " + dir + "/secret")
	_, err := m.ReadFile(t.Context(), dir+"/secret", 100)
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.Empty(t, m.run("find /run /var/run /dev /tmp /home -type s 2>/dev/null || true"), "no socket of the host is in sight")
	assert.NotContains(t, m.run("env; cat /proc/[0-9]*/environ 2>/dev/null || true"), probeVariable, "a variable of the host")
	assert.NotContains(t, m.run("cat /proc/[0-9]*/cmdline"), "test.", "a process of the host")

	assert.Equal(t, "lo\n", m.run(probe+" interfaces"))
	for _, listen := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", dir + "/socket"}, {"unix", "@" + dir}} {
		addr, visits := echoServer(t, listen[0], listen[1])
		m.fail(fmt.Sprintf("%s dial %s %s", probe, listen[0], addr))
		assert.Zero(t, visits.Load(), addr)
	}
	m.fail(probe + " dial tcp " + sandbox.ProxyAddr)
}

func testHostUser(t *testing.T, tg target) {
	m, sleeper := tg.start(t, sandbox.Spec{}), newSleeper()
	m.run(sleeper.command + " &")
	sleeper.await(t, 1)
	status, err := os.ReadFile(sleeper.processes()[0] + "/status")
	require.NoError(t, err)
	assert.Regexp(t, `\nUid:(\t[1-9]\d*){4}\n`, string(status), "as the host sees it")
	assert.Contains(t, string(status), "CapEff:\t0000000000000000")
	assert.Contains(t, string(status), "CapBnd:\t0000000000000000")
	assert.Contains(t, string(status), "NoNewPrivs:\t1")
	for _, path := range []string{"/new", "/etc/passwd", "/bin/new", "/dev/new"} {
		m.fail("echo >>" + path)
	}
}

func testSeccomp(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{})
	assert.Contains(t, m.run("cat /proc/self/status"), "Seccomp:\t2")
	assert.Contains(t, m.fail(probe+" keyctl"), "operation not permitted")
	assert.Contains(t, m.fail(probe+" user-namespace"), "operation not permitted")
}

func testMounts(t *testing.T, tg target) {
	closed := t.TempDir()
	require.NoError(t, os.Chmod(closed, 0o700))
	tool := filepath.Join(closed, "tool")
	require.NoError(t, os.Mkdir(tool, 0o777))
	require.NoError(t, os.Chmod(tool, 0o777))
	require.NoError(t, os.WriteFile(tool+"/file", []byte("shown\n"), 0o644))
	require.NoError(t, os.WriteFile(closed+"/beside", []byte("hidden\n"), 0o644))

	targets := []string{tool, "/root/.tool", "/opt/cache/tool/1.0", sandbox.Home + "/.local/tool"}
	spec := sandbox.Spec{Mounts: []sandbox.Mount{{Source: tool + "/file", Target: "/opt/file"}}}
	for _, target := range targets {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: tool, Target: target})
	}
	m := tg.start(t, spec)
	for _, target := range targets {
		assert.Equal(t, "shown\n", m.run("cat "+target+"/file"))
		assert.Contains(t, m.fail("touch "+target+"/new"), "Read-only")
		m.fail("cat " + target + "/../beside")
	}
	assert.Equal(t, "shown\n", m.run("cat /opt/file"))
	m.run("touch .local/own")
}

func testEgress(t *testing.T, tg target) {
	socket, visits := echoServer(t, "unix", filepath.Join(publicDir(t), "egress"))
	m := tg.start(t, sandbox.Spec{Egress: socket, CABundle: []byte("our authority\n")})
	assert.Equal(t, "our authority\n", m.run("cat /etc/ssl/certs/ca-certificates.crt"))
	assert.Equal(t, "4000000", strings.TrimSpace(m.run("head -c 4000000 /dev/zero | "+probe+" dial tcp "+sandbox.ProxyAddr+" | wc -c")))
	m.snapshot()
	assert.Equal(t, "again\n", m.run("echo again | "+probe+" dial tcp "+sandbox.ProxyAddr))
	assert.EqualValues(t, 2, visits.Load())
}

func testGuestIsProtected(t *testing.T, tg target) {
	leaked, err := syscall.Open(publicDir(t), syscall.O_RDONLY, 0) // as a careless parent would leave it
	require.NoError(t, err)
	defer syscall.Close(leaked)
	m := tg.start(t, sandbox.Spec{})
	kill := "kill"
	if tg.sudo {
		kill = "sudo kill"
	}
	m.run("for signal in TERM INT HUP QUIT ABRT USR1 PIPE STOP KILL SEGV BUS ILL TRAP SYS FPE; do " + kill + " -$signal 1; done")
	m.fail("ls /proc/1/fd/1 && echo >/proc/1/fd/1")
	m.fail("echo >>/.pipeproof/guest")
	assert.Equal(t, "0\n1\n2\n", m.run("ls /proc/$$/fd; true"))
}

func testOwnKernel(t *testing.T, tg target) {
	host, err := os.ReadFile("/proc/version")
	require.NoError(t, err)
	f := tg.fixture(t, sandbox.Limits{})
	assert.NotEqual(t, string(host), f.start(sandbox.Spec{}).run("cat /proc/version"))
	_, err = f.Create(t.Context(), sandbox.Spec{Services: []sandbox.Service{{Name: "db", Image: "db"}}})
	require.ErrorIs(t, err, sandbox.ErrUnsupported)
}
