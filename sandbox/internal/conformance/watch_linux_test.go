package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
)

// watched runs a script, and returns its output and what was seen of it.
func (m *machine) watched(script string, watch sandbox.Watch) (string, sandbox.Trace) {
	m.t.Helper()
	cmd := shell(script)
	cmd.Watch = &watch
	_, output := m.exec(cmd)
	return output, watch.Seen
}

func programsNamed(trace sandbox.Trace, command string) []sandbox.Program {
	return slices.DeleteFunc(slices.Clone(trace.Programs), func(p sandbox.Program) bool { return strings.Join(p.Args, " ") != command })
}

func testWatch(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{})
	m.run(`mkdir -p /tmp/bin; printf '#!/bin/sh\n(` + probe + ` dial tcp nowhere); exit 3\n' >/tmp/bin/tool; chmod +x /tmp/bin/tool`)
	output, trace := m.watched(`cd /tmp; grep Cap /proc/self/status; for i in 1 2; do WHO=me env PATH=/none:/tmp/bin tool "a b"; done; exit 4`, sandbox.Watch{})
	require.Empty(t, trace.Missed)
	assert.Equal(t, 4, trace.Programs[0].Code)
	assert.Contains(t, output, "CapInh:\t0000000000000000", "what the guest needs in order to watch is not passed on")
	assert.True(t, strings.HasPrefix(output, m.run(`grep Cap /proc/self/status`)), "a watched command has the same rights as any other")

	// A tracer sees a script only once it has started, and by then it has its whole path for a name.
	name, traced := "tool", tg.runtime != ""
	if traced {
		name = "/tmp/bin/tool"
	}
	tools := programsNamed(trace, name+" a b")
	require.Len(t, tools, 2, "each call is seen once, although PATH was searched")
	assert.Equal(t, []string{name, "a b"}, tools[0].Args)
	assert.Equal(t, "/tmp/bin/tool", tools[0].Path)
	assert.Equal(t, "/tmp", tools[0].Dir)
	assert.Contains(t, tools[0].Env, "WHO=me")
	if traced || kernelTellsExits(t) {
		assert.Equal(t, 3, tools[0].Code)
	} else {
		assert.Equal(t, sandbox.UnknownCode, tools[0].Code)
	}
	inner := programsNamed(trace, probe+" dial tcp nowhere")
	require.Len(t, inner, 2)
	assert.Equal(t, name, trace.Programs[inner[0].Parent].Args[0], "a subshell between them makes no difference")
}

func kernelTellsExits(t *testing.T) bool {
	var name unix.Utsname
	require.NoError(t, unix.Uname(&name))
	var major, minor int
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	require.NoError(t, err)
	return slices.Compare([]int{major, minor}, []int{6, 15}) >= 0
}

func testWatchFiles(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{})
	m.run(`mkdir -p /tmp/p/src /tmp/p/docs; cd /tmp/p; echo a >src/a; echo b >src/b; echo c >docs/c`)
	// The files come from a snapshot, as they do in an experiment.
	m = f.start(sandbox.Spec{From: m.snapshot()})
	_, trace := m.watched(`cd /tmp/p; cat src/a src/a; ls docs`, sandbox.Watch{Folders: []string{"/tmp/p/src", "/tmp/p/docs", "/tmp/p/gone"}})
	assert.Empty(t, trace.Missed)
	assert.Equal(t, []string{"/tmp/p/src/a"}, trace.Opened)
	assert.Equal(t, []string{"/tmp/p/docs"}, trace.Listed)
}

func testWatchInverts(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{})
	// The probe is a Go program, and so ends from one of several threads.
	const passes, fails = probe + " interfaces", probe + " dial tcp nowhere"
	const script = passes + `; echo "first $?"; ` + fails + ` >/dev/null; echo "second $?"`

	output, trace := m.watched(script, sandbox.Watch{Invert: strings.Fields(passes)})
	assert.Equal(t, "lo\nfirst 1\nsecond 1\n", output)
	assert.True(t, programsNamed(trace, passes)[0].Inverted)
	assert.False(t, programsNamed(trace, fails)[0].Inverted)

	output, _ = m.watched(script, sandbox.Watch{Invert: strings.Fields(fails)})
	assert.Equal(t, "lo\nfirst 0\nsecond 0\n", output)

	output, _ = m.watched(script, sandbox.Watch{Forgive: [][]string{strings.Fields(passes), strings.Fields(fails)}})
	assert.Equal(t, "lo\nfirst 0\nsecond 0\n", output)

	_, trace = m.watched("exec "+passes, sandbox.Watch{Invert: strings.Fields(passes)})
	assert.Equal(t, 1, trace.Programs[0].Code, "the command itself can be made to fail")
}

func testWatchLeavesRunning(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{})
	m.watched(`(until [ -e /tmp/go ]; do sleep 0.05; done; `+probe+` interfaces >/tmp/out; mv /tmp/out /tmp/done) >/dev/null 2>&1 &`, sandbox.Watch{})
	output := m.run(`touch /tmp/go; until [ -e /tmp/done ]; do sleep 0.05; done; cat /tmp/done`)
	assert.Equal(t, "lo\n", output, "what a watched command left running can still start programs")
}
