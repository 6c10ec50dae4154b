package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
)

// leafName is the v2 group that this process moves into, since a group that
// hands controllers to its children may hold no process itself.
const leafName = "pipeproof-host"

// Own returns this process's group, with the caps that children of it can enforce.
var Own = sync.OnceValue(func() Group {
	membership, _ := os.ReadFile("/proc/self/cgroup") // without them there are no groups
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return usable(locate(string(membership), string(mounts)))
})

// hierarchies maps a v1 controller, or "" for v2, to this process's folder in it.
type hierarchies map[string]string

func locate(membership, mounts string) hierarchies {
	paths := map[string]string{}
	for line := range strings.Lines(membership) {
		if parts := strings.SplitN(strings.TrimSpace(line), ":", 3); len(parts) == 3 {
			for name := range strings.SplitSeq(parts[1], ",") {
				paths[name] = parts[2]
			}
		}
	}
	found := hierarchies{}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(source) < 3 {
			continue
		}
		var names []string
		switch source[0] {
		case "cgroup":
			names = strings.Split(source[2], ",")
		case "cgroup2":
			names = []string{""}
		}
		for _, name := range names {
			if below, err := filepath.Rel(mount[3], paths[name]); err == nil && filepath.IsLocal(below) {
				found[name] = filepath.Join(mount[4], below)
			}
		}
	}
	return found
}

func usable(found hierarchies) Group {
	group := Group{Dirs: map[sandbox.Cap]string{}}
	for c, name := range controllers {
		if dir := found[name]; dir != "" && unix.Access(dir, unix.W_OK) == nil {
			group.Dirs[c] = dir
		}
	}
	dir := found[""]
	if len(group.Dirs) > 0 || dir == "" {
		return group
	}
	if filepath.Base(dir) == leafName {
		dir = filepath.Dir(dir) // a parent process has already moved into the leaf
	}
	group.V2 = true
	for c, name := range controllers {
		if slices.Contains(words(dir, "cgroup.controllers"), name) && delegate(dir, name) {
			group.Dirs[c] = dir
		}
	}
	return group
}

// delegate hands a controller to the children of dir.
func delegate(dir, controller string) bool {
	if unix.Access(dir, unix.W_OK) != nil {
		return false
	}
	// The threaded controllers could be enabled beside processes, but would make
	// the group a thread root, whose children cannot take whole processes.
	_, err := os.Stat(filepath.Join(dir, "cgroup.type"))
	isRootGroup := err != nil // only the root has no type, and only it may hold processes too
	if !isRootGroup && !moveToLeaf(dir) {
		return false
	}
	return write(dir, "cgroup.subtree_control", "+"+controller) == nil
}

// moveToLeaf moves the processes of dir into a leaf, unless one of them is not ours to move.
func moveToLeaf(dir string) bool {
	pids := words(dir, "cgroup.procs")
	isOwnContainer := slices.Contains(pids, "1")
	if !isOwnContainer && slices.ContainsFunc(pids, isUnrelated) {
		return false
	}
	leaf := filepath.Join(dir, leafName)
	for _, pid := range pids {
		if os.MkdirAll(leaf, 0o755) != nil {
			return false
		}
		_ = write(leaf, "cgroup.procs", pid) // it may have ended; enabling the controller decides
	}
	return true
}

// isUnrelated reports whether a process is neither this one nor started by it.
func isUnrelated(pid string) bool {
	for self := strconv.Itoa(os.Getpid()); pid != self; {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		// The state and the parent follow the name, which may hold any character.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if err != nil || len(fields) < 2 {
			return true
		}
		pid = fields[1]
	}
	return false
}

func words(dir, file string) []string {
	content, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(content))
}
