// Package bwrap runs sandboxes with bubblewrap, on Linux. It is the binary's own
// and promises no stable API.
//
// The root file system is built in a private mount namespace: by a thread of
// this process as root, and otherwise by a launcher, which is this binary again.
// Bubblewrap, run unprivileged, then makes the other namespaces and applies the
// seccomp filter. The guest, this binary once more, stays to run commands.
package bwrap

import "github.com/pipeproof/pipeproof/sandbox"

// Options configure a [Backend].
type Options struct {
	// Dir holds workspaces, snapshots and build caches. Processes may share it.
	Dir string
	// Limits cap every sandbox. A zero field takes the default.
	Limits sandbox.Limits
	// CacheBytes caps the build caches together. Zero takes the default.
	CacheBytes int64
}
