// Package bwrap runs sandboxes with bubblewrap, on Linux. It is the binary's own
// and promises no stable API.
//
// An ordinary sandbox shows the host's system folders. Its root file system is
// built in a private mount namespace: by a thread of this process as root, and
// otherwise by a launcher, which is this binary again. Bubblewrap, run
// unprivileged, then makes the other namespaces and applies the seccomp filter.
// The guest, this binary once more, stays to run commands.
//
// A whole machine, for a spec with root, an image or services, cannot use
// bubblewrap, which maps one user and always rules out sudo. It has these processes:
//
//	supervisor          holds the network, and ends all below when it ends
//	  launcher          one for each container; builds that container's root
//	    guest           in new namespaces with the machine's 65,536 users
//	      job, service or container action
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
