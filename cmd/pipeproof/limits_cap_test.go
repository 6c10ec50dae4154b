//go:build heavy && linux

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	kib, mib  = 1 << 10, 1 << 20
	memoryCap = 512 * mib
	// asCapped makes the test binary be pipeproof under the cap. It names the file for its peak memory.
	asCapped = "PIPEPROOF_TEST_CAPPED"
)

var limitsTimeout = flag.Duration("limits.timeout", 10*time.Minute, "when a capped command is taken to hang")

func init() {
	peakFile := os.Getenv(asCapped)
	if peakFile == "" {
		return
	}
	// A thread's whole stack counts, used or not, and its size is read as a program starts.
	var stack syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_STACK, &stack) == nil && stack.Cur > 2*mib {
		if stack.Cur = 2 * mib; syscall.Setrlimit(syscall.RLIMIT_STACK, &stack) == nil {
			panic(syscall.Exec(os.Args[0], os.Args, os.Environ()))
		}
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}); err != nil {
		panic(err)
	}
	_ = os.Unsetenv(asCapped)
	code := 0
	if os.Args[1] == "hoard" {
		hoard(os.Args[2])
	} else {
		code = run()
	}
	// The peak that wait reports would be at least the parent's.
	status, _ := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_ = os.WriteFile(peakFile, []byte(strings.Fields(peak)[0]), 0o600) // the test misses it
	os.Exit(code)
}

func hoard(size string) {
	count, _ := strconv.Atoi(size)
	var held []string
	for range count {
		held = append(held, strings.Repeat("x", mib))
	}
	runtime.KeepAlive(held)
}

// capped is one process's environment under the cap.
type capped struct{ peakFile string }

func newCapped(t *testing.T) capped { return capped{filepath.Join(t.TempDir(), "peak")} }

// env fixes the cores too, since files are read side by side and each thread's stack counts.
func (c capped) env() []string {
	return []string{asCapped + "=" + c.peakFile, "GOMAXPROCS=2", "GOGC=", "GOMEMLIMIT="}
}

// survived fails unless the process returned by itself. The kernel lets one last mapping cross the cap, so the peak is checked too.
func (c capped) survived(t *testing.T, output string) {
	t.Helper()
	text, err := os.ReadFile(c.peakFile)
	require.NoError(t, err, "it crashed or was killed:\n%.6000s", output)
	peak, err := strconv.Atoi(string(text))
	require.NoError(t, err)
	t.Logf("peak %d MiB", peak/kib)
	assert.Less(t, peak*kib, memoryCap)
	for _, recovered := range []string{"a bug in Pipeproof", "panic", "runtime error"} {
		assert.False(t, strings.Contains(output, recovered), "%.2000s", output)
	}
}

func (c capped) run(t *testing.T, args ...string) (output string, code int) {
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), *limitsTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), c.env()...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }, time.Minute
	out, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	t.Logf("%.1f s of processor time", (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	return string(out), cmd.ProcessState.ExitCode()
}

func TestHeavyLimitsCapBites(t *testing.T) {
	under, over := newCapped(t), newCapped(t)
	output, _ := under.run(t, "hoard", fmt.Sprint(memoryCap/mib/2))
	under.survived(t, output)

	output, code := over.run(t, "hoard", fmt.Sprint(memoryCap/mib+1))
	assert.NotZero(t, code)
	assert.Regexp(t, "out of memory|cannot allocate memory|pthread_create failed", output)
	assert.NoFileExists(t, over.peakFile)
}

// fill repeats a unit between a head and a tail, as often as fits in size bytes. Each § in it becomes the unit's number.
func fill(size int, head, unit, tail string) string {
	if !strings.Contains(unit, "§") {
		return head + strings.Repeat(unit, (size-len(head)-len(tail))/len(unit)) + tail
	}
	var text strings.Builder
	for i, next := 0, head; text.Len()+len(next)+len(tail) <= size; i++ {
		text.WriteString(next)
		next = strings.ReplaceAll(unit, "§", strconv.Itoa(i))
	}
	return text.String() + tail
}

// times repeats a unit, numbered as by fill. §+1 is the next number.
func times(count int, unit string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.NewReplacer("§+1", strconv.Itoa(i+1), "§", strconv.Itoa(i)).Replace(unit))
	}
	return text.String()
}

func nest(depth int, open, middle, shut string) string {
	return strings.Repeat(open, depth) + middle + strings.Repeat(shut, depth)
}
