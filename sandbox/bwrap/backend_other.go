//go:build !linux

package bwrap

import "github.com/pipeproof/pipeproof/sandbox"

// Backend is a [sandbox.Backend] that exists only on Linux.
type Backend struct{ sandbox.Backend }

// New fails, since bubblewrap needs Linux.
func New(Options) (*Backend, error) {
	return nil, &sandbox.UnavailableError{Cause: "bubblewrap needs Linux", Mend: "Use Docker"}
}
