package conformance

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

func testCommands(t *testing.T, tg target) {
	m, user := tg.start(t, sandbox.Spec{}), "runner"
	if tg.runsAsRoot() {
		user = "root"
	}
	for name, c := range map[string]struct {
		cmd    sandbox.Command
		code   int
		output string
	}{
		"exit code":      {cmd: shell("exit 3"), code: 3},
		"signal":         {cmd: shell("kill -TERM $$"), code: 143},
		"order":          {cmd: shell("echo 1; echo 2 >&2; echo 3"), output: "1\n2\n3\n"},
		"home":           {cmd: shell("pwd"), output: sandbox.Home + "\n"},
		"folder":         {cmd: sandbox.Command{Args: []string{"pwd"}, Dir: sandbox.Temp}, output: "/tmp\n"},
		"environment":    {cmd: sandbox.Command{Args: []string{"env"}, Env: []string{"A=1", "B=\xff", "A=2"}}, output: "B=\xff\nA=2\n"},
		"no input":       {cmd: shell("cat")},
		"named user":     {cmd: shell("id -un"), output: user + "\n"},
		"shared memory":  {cmd: shell("echo x >/dev/shm/f && cat /dev/shm/f"), output: "x\n"},
		"not found":      {cmd: sandbox.Command{Args: []string{"nosuch"}}, code: 127, output: "nosuch: command not found\n"},
		"path of env":    {cmd: sandbox.Command{Args: []string{"true"}, Env: []string{"PATH=/opt"}}, code: 127, output: "true: command not found\n"},
		"missing folder": {cmd: sandbox.Command{Args: []string{"pwd"}, Dir: "/no"}, code: 126, output: "pwd: the working directory /no does not exist\n"},
	} {
		exit, output := m.exec(c.cmd)
		assert.Equal(t, c.code, exit.Code, name)
		assert.Empty(t, exit.Cap, name)
		assert.Equal(t, c.output, output, name)
	}
	_, err := m.Exec(t.Context(), sandbox.Command{})
	require.ErrorContains(t, err, "no program")
}

type failingWriter struct{ error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.error }

type slowWriter struct{ written int }

func (w *slowWriter) Write(p []byte) (int, error) {
	if w.written == 0 {
		time.Sleep(500 * time.Millisecond)
	}
	w.written += len(p)
	return len(p), nil
}

func testStreams(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{})
	with := func(script string, stdin io.Reader, stdout, stderr io.Writer) error {
		cmd := shell(script)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		_, err := m.Exec(t.Context(), cmd)
		return err
	}
	input := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	var stdout, stderr bytes.Buffer
	require.NoError(t, with("cat; echo apart >&2", bytes.NewReader(input), &stdout, &stderr))
	assert.True(t, bytes.Equal(input, stdout.Bytes()), "the input came back changed")
	assert.Equal(t, "apart\n", stderr.String())

	require.NoError(t, with("true", rand.NewChaCha8([32]byte{}), nil, nil), "endless input that is not read")

	slow := &slowWriter{}
	require.NoError(t, with("sleep 60 & head -c 330000 /dev/zero", nil, slow, nil))
	assert.Equal(t, 330000, slow.written, "output that the host was slow to take")

	broken := errors.New("broken")
	require.ErrorIs(t, with("cat", io.MultiReader(strings.NewReader("part"), iotest.ErrReader(broken)), nil, nil), broken)
	require.ErrorIs(t, with("yes", nil, failingWriter{broken}, nil), broken)
	assert.Equal(t, "alive\n", m.run("echo alive"))
}

func testBackgroundServer(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{})
	assert.Equal(t, "started\n", m.run(probe+" serve 127.0.0.1:8000 hello & echo started"))
	m.run("until " + probe + " dial tcp localhost:8000; do sleep 0.05; done")
	assert.Equal(t, "hello", m.run(probe+" dial tcp localhost:8000"), "it still answers after filling its old output")

	_, err := m.Snapshot(t.Context())
	require.ErrorIs(t, err, sandbox.ErrBusy)
	m.run("kill -9 -1")
	require.Eventually(t, func() bool { _, err := m.Snapshot(t.Context()); return err == nil }, patience, poll)
}

func testFiles(t *testing.T, tg target) {
	m, ctx := tg.start(t, sandbox.Spec{}), t.Context()
	script := sandbox.Home + "/new/folder/script"
	require.NoError(t, m.WriteFile(ctx, script, []byte("#!/bin/sh\necho ran\n"), 0o755))
	assert.Equal(t, "ran\n", m.run(script))

	m.run("echo old >target; ln -s target link; ln -s target replaced; mkfifo pipe; : >empty")
	require.NoError(t, m.WriteFile(ctx, sandbox.Home+"/replaced", []byte("new"), 0o644))
	assert.Equal(t, "old\nnew", m.run("cat target replaced"), "a link is replaced, not written through")
	if !tg.runsAsRoot() {
		require.ErrorContains(t, m.WriteFile(ctx, "/etc/passwd", nil, 0o644), "/etc/passwd")
	}

	content, err := m.ReadFile(ctx, sandbox.Home+"/target", 4)
	require.NoError(t, err)
	assert.Equal(t, "old\n", string(content))
	content, err = m.ReadFile(ctx, sandbox.Home+"/empty", 0)
	require.NoError(t, err)
	assert.Empty(t, content)
	for name, want := range map[string]string{"target": "larger than 3", "link": "is a link", "pipe": "not a regular", "new": "not a regular"} {
		_, err := m.ReadFile(ctx, sandbox.Home+"/"+name, 3)
		assert.ErrorContains(t, err, want, name)
	}
	_, err = m.ReadFile(ctx, sandbox.Home+"/missing", 3)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func testCancel(t *testing.T, tg target) {
	m, sleeper := tg.start(t, sandbox.Spec{}), newSleeper()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		sleeper.await(t, 2)
		cancel()
	}()
	_, err := m.Exec(ctx, shell(sleeper.command+" & "+sleeper.command))
	require.ErrorIs(t, err, context.Canceled)
	sleeper.await(t, 0)
	assert.Equal(t, "alive\n", m.run("echo alive"))

	go func() {
		sleeper.await(t, 1)
		assert.NoError(t, m.Destroy())
	}()
	_, err = m.Exec(t.Context(), shell(sleeper.command))
	require.ErrorIs(t, err, sandbox.ErrDestroyed)
	require.NoError(t, m.Destroy())
	_, err = m.Snapshot(t.Context())
	require.ErrorIs(t, err, sandbox.ErrDestroyed)
}

type foreignSnapshot struct{ sandbox.Snapshot }

func testBadSpecs(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	for want, spec := range map[string]sandbox.Spec{
		"no such file":              {Mounts: []sandbox.Mount{{Source: f.dir + "/missing", Target: "/opt/x"}}},
		"source is not an absolute": {Mounts: []sandbox.Mount{{Source: ".", Target: "/opt/x"}}},
		`"opt" is not an absolute`:  {Mounts: []sandbox.Mount{{Source: f.dir, Target: "opt"}}},
		"is the sandbox's own":      {Mounts: []sandbox.Mount{{Source: f.dir, Target: sandbox.Home + "/"}}},
		"needs a scope and a name":  {Caches: []sandbox.Cache{{Name: "go", Target: "/opt/x"}}},
		"another back end":          {From: foreignSnapshot{}},
	} {
		_, err := f.Create(t.Context(), spec)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, sandbox.ErrUnavailable)
	}
}

func testNoImages(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	for want, spec := range map[string]sandbox.Spec{
		"the image node:22": {Image: "node:22"},
		"the service db":    {Services: []sandbox.Service{{Name: "db", Image: "db"}}},
		"running as root":   {Root: true},
	} {
		_, err := f.Create(t.Context(), spec)
		assert.ErrorIs(t, err, sandbox.ErrUnsupported)
		assert.ErrorContains(t, err, want)
	}
}
