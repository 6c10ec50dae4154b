package conformance

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

// capped starts a sandbox whose spec asks for more than the operator allows.
func capped(t *testing.T, tg target, operator sandbox.Limits) (*fixture, *machine) {
	f := tg.fixture(t, operator)
	return f, f.start(sandbox.Spec{Limits: sandbox.DefaultLimits()})
}

func testMemoryCap(t *testing.T, tg target) {
	_, m := capped(t, tg, sandbox.Limits{Memory: 128 << 20})
	exit, _ := m.exec(shell("true"))
	assert.Empty(t, exit.Cap)
	exit, _ = m.exec(shell("exec " + probe + " allocate 400"))
	assert.Equal(t, sandbox.CapMemory, exit.Cap)
	assert.Equal(t, 137, exit.Code)
}

func testProcessCap(t *testing.T, tg target) {
	_, m := capped(t, tg, sandbox.Limits{Processes: 40})
	exit, output := m.exec(shell("exec " + probe + " spawn"))
	assert.Equal(t, sandbox.CapProcesses, exit.Cap)
	started, err := strconv.Atoi(output)
	require.NoError(t, err)
	assert.InDelta(t, 40, started, 15)
	require.NoError(t, m.WriteFile(t.Context(), sandbox.Home+"/file", nil, 0o644), "the guest survives")
}

func testCPUCap(t *testing.T, tg target) {
	f, m := capped(t, tg, sandbox.Limits{CPUs: 0.05})
	if f.lacks(sandbox.CapCPU) {
		assert.Equal(t, "1\n", m.run("nproc"), "what holds in place of the cap")
		return
	}
	exit, output := m.exec(shell("exec " + probe + " spin"))
	assert.Equal(t, sandbox.Exit{Throttled: true}, exit)
	used, err := strconv.Atoi(output)
	require.NoError(t, err)
	assert.Less(t, used, 250, "milliseconds of CPU in a second")
}

func testDiskCap(t *testing.T, tg target) {
	const write = "head -c 3000000 /dev/zero >"
	f := tg.fixture(t, sandbox.Limits{Disk: 8 << 20})
	for name, script := range map[string]string{
		"one file":      "exec cat /dev/zero >file",
		"many files":    write + "a; " + write + "b; " + write + "/tmp/c; sleep 60",
		"closed folder": "mkdir d; exec 3>d/a 4>d/b 5>d/c; chmod 0 d; " + write + "&3; " + write + "&4; " + write + "&5; sleep 60",
		"cache":         "cd .cache/build; " + write + "a; " + write + "b; " + write + "c; sleep 60",
	} {
		m := f.start(cached("repo", name))
		exit, _ := m.exec(shell(script))
		assert.Equal(t, sandbox.CapDisk, exit.Cap, name)
		assert.NotZero(t, exit.Code, name)
	}

	m := f.start(cached("repo", "cache")) // what an earlier sandbox cached does not count
	m.run(write + "a; " + write + "b")
	m.snapshot()
	exit, _ := m.exec(shell(write + "c; sleep 60"))
	assert.Equal(t, sandbox.CapDisk, exit.Cap, "a snapshot does not reset the count")
}

func testOutputCap(t *testing.T, tg target) {
	m := tg.start(t, sandbox.Spec{Limits: sandbox.Limits{Output: 1000}})
	exit, output := m.exec(shell("yes"))
	assert.Equal(t, sandbox.CapOutput, exit.Cap)
	assert.Len(t, output, 1000)
	assert.Len(t, m.run("head -c 1000 /dev/zero"), 1000, "each command has the whole cap")
}

func testTimeCap(t *testing.T, tg target) {
	f, sleeper := tg.fixture(t, sandbox.Limits{}), newSleeper()
	hung := shell(sleeper.command + " & " + sleeper.command)
	hung.Timeout = 200 * time.Millisecond
	m := f.start(sandbox.Spec{})
	exit, _ := m.exec(hung)
	assert.Equal(t, sandbox.CapTime, exit.Cap)
	sleeper.await(t, 0)
	m.run("true")

	m = f.start(sandbox.Spec{Limits: sandbox.Limits{Time: 300 * time.Millisecond}})
	for range 2 {
		exit, _ = m.exec(shell(sleeper.command))
		assert.Equal(t, sandbox.Exit{Code: 137, Cap: sandbox.CapTime}, exit)
	}
	sleeper.await(t, 0)
}
