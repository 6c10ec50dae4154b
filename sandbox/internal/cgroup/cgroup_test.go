package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	hybridMembership = "4:memory:/jobs/a\n2:cpu,cpuacct:/\n1:pids:/docker/abc\n0::/user.slice\n"
	hybridMounts     = `30 25 0:26 / /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory
31 25 0:27 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
32 25 0:28 /docker/abc /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids
33 25 0:28 /docker/other /mnt/pids rw - cgroup cgroup rw,pids
34 25 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
35 25 8:1 / / rw - ext4 /dev/sda1 rw
`
)

func TestLocate(t *testing.T) {
	assert.Equal(t, hierarchies{
		"memory": "/sys/fs/cgroup/memory/jobs/a", "cpu": "/sys/fs/cgroup/cpu,cpuacct", "cpuacct": "/sys/fs/cgroup/cpu,cpuacct",
		"pids": "/sys/fs/cgroup/pids", "": "/sys/fs/cgroup/unified/user.slice",
	}, locate(hybridMembership, hybridMounts))
}

func FuzzLocate(f *testing.F) {
	f.Add(hybridMembership, hybridMounts)
	f.Fuzz(func(t *testing.T, membership, mounts string) {
		for _, dir := range locate(membership, mounts) {
			assert.NotEmpty(t, dir)
		}
		ReadCounters(true, func(sandbox.Cap, string) []byte { return []byte(mounts) })
	})
}

// folderWith stands in for a v2 group, since a machine has only one version of each controller.
func folderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, write(dir, name, content))
	}
	return dir
}

func TestV2MakesRoomAndSetsCaps(t *testing.T) {
	self := strconv.Itoa(os.Getpid())
	dir := folderWith(t, map[string]string{"cgroup.type": "domain", "cgroup.controllers": "io memory pids", "cgroup.procs": self})
	own := usable(hierarchies{"": dir})
	assert.Equal(t, Group{V2: true, Dirs: map[sandbox.Cap]string{sandbox.CapMemory: dir, sandbox.CapProcesses: dir}}, own)
	assert.Equal(t, []string{self}, words(filepath.Join(dir, leafName), "cgroup.procs"))
	assert.Equal(t, own, usable(hierarchies{"": filepath.Join(dir, leafName)}), "a child process starts in the leaf")

	own.Dirs[sandbox.CapCPU] = dir
	child, err := own.Child("job", sandbox.Limits{Memory: 1 << 20, Processes: 9, CPUs: 0.5})
	require.NoError(t, err)
	job := filepath.Join(dir, "job")
	for file, want := range map[string][]string{
		"memory.max": {"1048576"}, "memory.swap.max": {"0"}, "pids.max": {"9"}, "cpu.max": {"50000", "100000"},
	} {
		assert.Equal(t, want, words(job, file), file)
	}
	for file, content := range map[string]string{
		"memory.events": "max 7\noom 3\noom_kill 2\noom_group_kill 0\n", "pids.events": "max 5\n", "cpu.stat": "nr_throttled 1\nthrottled_usec 4000\n",
	} {
		require.NoError(t, write(job, file, content))
	}
	assert.Equal(t, Counters{OOMKills: 2, ForksRefused: 5, Throttled: 4 * time.Millisecond}, child.Counters())
}

func TestV2LeavesOtherProcessesAlone(t *testing.T) {
	stranger := strconv.Itoa(1 << 30)
	dir := folderWith(t, map[string]string{"cgroup.type": "domain", "cgroup.controllers": "memory", "cgroup.procs": stranger})
	assert.Empty(t, usable(hierarchies{"": dir}).Dirs)
	assert.NoDirExists(t, filepath.Join(dir, leafName))
}
