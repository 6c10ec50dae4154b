package box

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// ThisProgram is the running program on Linux, even after an upgrade has replaced it.
const ThisProgram = "/proc/self/exe"

// KeepProgram links or copies a program to where it will not change, with a
// mode that lets a sandbox's user run it.
func KeepProgram(program, kept string) error {
	from, err := os.Open(program)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if path, err := filepath.EvalSymlinks(program); err == nil && info.Mode()&0o005 == 0o005 {
		if named, err := os.Stat(path); err == nil && os.SameFile(info, named) && os.Link(path, kept) == nil {
			return nil
		}
	}
	to, err := os.OpenFile(kept, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o555)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o555), to.Close())
}

// ErrorOutput keeps the start of a program's error output.
type ErrorOutput struct {
	mu   sync.Mutex
	kept []byte
}

func (c *ErrorOutput) Write(p []byte) (int, error) {
	const limit = 2048
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = append(c.kept, p[:min(len(p), limit-len(c.kept))]...)
	return len(p), nil
}

func (c *ErrorOutput) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.TrimSpace(string(c.kept))
}
