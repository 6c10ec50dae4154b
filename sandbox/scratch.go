package sandbox

import "github.com/pipeproof/pipeproof/sandbox/internal/disk"

// Scratch is a private folder of the host that no sandbox sees.
type Scratch = disk.Scratch

// NewScratch makes a folder below parent, and removes those that crashed processes left there.
func NewScratch(parent string) (*Scratch, error) { return disk.NewScratch(parent, nil) }

// NewTemporary makes a folder in the system's temporary one, and removes those with its prefix that crashed processes left.
func NewTemporary(prefix string) (*Scratch, error) { return disk.NewTemporary(prefix) }
