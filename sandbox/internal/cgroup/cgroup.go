// Package cgroup caps memory, processes and CPU with control groups, v1 or v2.
// It makes groups only below the one that this process is in.
//
// It writes the kernel's files itself, because containerd/cgroups (v3.1.3) would
// replace only those few writes, and would get in the way of the rest:
//
//   - It does not read pids.events, the only sign that the process cap was hit.
//   - Its v2 NewManager enables controllers in every group above the new one, and
//     those belong to systemd or the container runtime.
//   - It does not move a delegated group's processes into a leaf, which v2 needs
//     before that group's children can have caps.
//   - It reads counters only from local folders. The Docker back end must read them
//     through the guest, since the engine may be in a virtual machine.
//   - It links eBPF, D-Bus, logrus and protobuf. Every sandbox starts this binary
//     again, and would pay for initialising them.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
)

const cpuPeriod = 100_000 // microseconds

// controllers maps each cap to the controller that enforces it.
var controllers = map[sandbox.Cap]string{sandbox.CapMemory: "memory", sandbox.CapProcesses: "pids", sandbox.CapCPU: "cpu"}

// Group is one control group. On v2 its controllers share a folder.
type Group struct {
	V2   bool
	Dirs map[sandbox.Cap]string
}

// Has reports whether the group enforces a cap.
func (g Group) Has(c sandbox.Cap) bool { return g.Dirs[c] != "" }

// Folders returns the group's distinct folders.
func (g Group) Folders() []string {
	var dirs []string
	for _, dir := range g.Dirs {
		dirs = append(dirs, dir)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// Child makes a group below g that enforces limits.
func (g Group) Child(name string, limits sandbox.Limits) (Group, error) {
	child := Group{V2: g.V2, Dirs: map[sandbox.Cap]string{}}
	for c, dir := range g.Dirs {
		child.Dirs[c] = filepath.Join(dir, name)
	}
	for _, dir := range child.Folders() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return Group{}, errors.Join(err, child.Remove())
		}
	}
	for _, s := range settings(g.V2, limits) {
		if !child.Has(s.cap) {
			continue
		}
		err := write(child.Dirs[s.cap], s.file, s.value)
		if err != nil && !s.optional {
			return Group{}, errors.Join(fmt.Errorf("set the %s cap: %w", s.cap, err), child.Remove())
		}
	}
	return child, nil
}

type setting struct {
	cap         sandbox.Cap
	file, value string
	// optional settings are absent without swap accounting, or refused where a
	// group above is already stricter.
	optional bool
}

func settings(v2 bool, limits sandbox.Limits) []setting {
	const leastQuota = 1000
	memory := strconv.FormatInt(limits.Memory, 10)
	quota := strconv.Itoa(max(int(limits.CPUs*cpuPeriod), leastQuota))
	pids := setting{cap: sandbox.CapProcesses, file: "pids.max", value: strconv.Itoa(limits.Processes)}
	if v2 {
		return []setting{
			pids,
			{cap: sandbox.CapMemory, file: "memory.max", value: memory},
			{cap: sandbox.CapMemory, file: "memory.swap.max", value: "0", optional: true},
			{cap: sandbox.CapCPU, file: "cpu.max", value: quota + " " + strconv.Itoa(cpuPeriod)},
		}
	}
	return []setting{
		pids,
		{cap: sandbox.CapMemory, file: "memory.limit_in_bytes", value: memory},
		{cap: sandbox.CapMemory, file: "memory.memsw.limit_in_bytes", value: memory, optional: true},
		{cap: sandbox.CapCPU, file: "cpu.cfs_quota_us", value: quota, optional: true},
	}
}

// Counters say how often the kernel has enforced a group's caps.
type Counters struct {
	OOMKills, ForksRefused int64
	Throttled              time.Duration
}

// Counters reads the group's counters. One that cannot be read is zero.
func (g Group) Counters() Counters {
	return ReadCounters(g.V2, func(c sandbox.Cap, file string) []byte {
		if !g.Has(c) {
			return nil
		}
		content, _ := os.ReadFile(filepath.Join(g.Dirs[c], file))
		return content
	})
}

// ReadCounters takes the counters from the files that read returns.
func ReadCounters(v2 bool, read func(c sandbox.Cap, file string) []byte) Counters {
	counters := Counters{ForksRefused: field(read(sandbox.CapProcesses, "pids.events"), "max")}
	cpu := read(sandbox.CapCPU, "cpu.stat")
	if v2 {
		counters.OOMKills = field(read(sandbox.CapMemory, "memory.events"), "oom_kill")
		counters.Throttled = time.Duration(field(cpu, "throttled_usec")) * time.Microsecond
	} else {
		counters.OOMKills = field(read(sandbox.CapMemory, "memory.oom_control"), "oom_kill")
		counters.Throttled = time.Duration(field(cpu, "throttled_time"))
	}
	return counters
}

// Controller names the controller that enforces a cap.
func Controller(c sandbox.Cap) string { return controllers[c] }

func field(content []byte, name string) int64 {
	for line := range strings.Lines(string(content)) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			number, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return number
		}
	}
	return 0
}

// Remove deletes the group, and waits for processes that are still exiting.
func (g Group) Remove() error {
	var errs []error
	for _, dir := range g.Folders() {
		errs = append(errs, removeDir(dir))
	}
	return errors.Join(errs...)
}

// RemoveChildren deletes the groups below g whose names start with prefix, and
// kills what a crash left in them.
func (g Group) RemoveChildren(prefix string) error {
	var errs []error
	for _, dir := range g.Folders() {
		entries, _ := os.ReadDir(dir) // a group that is gone has no children
		for _, entry := range entries {
			if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
				child := filepath.Join(dir, entry.Name())
				killMembers(child)
				errs = append(errs, removeDir(child))
			}
		}
	}
	return errors.Join(errs...)
}

func killMembers(dir string) {
	for _, member := range words(dir, "cgroup.procs") {
		// A process of another PID namespace is listed as 0.
		if pid, _ := strconv.Atoi(member); pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL) // removing the group shows whether it worked
		}
	}
}

func removeDir(dir string) error {
	err := os.Remove(dir)
	for deadline := time.Now().Add(5 * time.Second); errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		err = os.Remove(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o644)
}
