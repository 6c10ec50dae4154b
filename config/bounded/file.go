// Package bounded reads input from outside, and stops at a limit. It is the
// binary's own and promises no stable API.
package bounded

import (
	"fmt"
	"io"
	"os"
)

// Read returns all of a file, or refuses it as soon as it is known to be over the limit, in bytes.
func Read(file io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	switch {
	case len(data) <= limit:
		return data, err
	case limit%(1<<20) == 0:
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)
	default:
		return nil, fmt.Errorf("the file is larger than the limit of %d KiB", limit>>10)
	}
}

// ReadFile is [Read] for a path, which may be that of a pipe.
func ReadFile(name string, limit int) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := Read(file, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
