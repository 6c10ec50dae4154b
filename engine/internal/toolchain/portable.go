package toolchain

import (
	"os"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/sandbox"
)

// Portable returns the store as a sandbox with a system of its own sees it. That
// has no use for the toolchains that are part of the host's system.
func (s *Store) Portable() *Store {
	portable := &Store{dir: s.dir, toolCache: s.toolCache, host: map[Tool]func() hostTool{}, offered: map[Tool][]Toolchain{}, portable: true}
	for tool, onHost := range s.host {
		portable.host[tool] = sync.OnceValue(func() hostTool {
			if found := onHost(); !isPartOfSystem(found.Root) {
				return found
			}
			return hostTool{}
		})
	}
	return portable
}

// isPartOfSystem is false for a folder of its own such as /usr/local/go, which can be mounted anywhere.
func isPartOfSystem(root string) bool {
	return strings.HasPrefix(root+"/", "/usr/") && !strings.HasPrefix(root, "/usr/local/")
}

// mountsInUsr shows the toolchains that a sandbox would otherwise see through the host's /usr.
func (s *Store) mountsInUsr() (mounts []sandbox.Mount) {
	folders := []string{s.toolCache}
	for _, found := range s.hostTools() {
		folders = append(folders, found.folders...)
	}
	for _, folder := range folders {
		if strings.HasPrefix(folder, "/usr/") && exists(folder) {
			mounts = append(mounts, sandbox.Mount{Source: folder, Target: folder})
		}
	}
	return mounts
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
