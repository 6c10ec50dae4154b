package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// writeFile renames a new file into place, so it replaces a link or a pipe
// rather than writing through it.
func writeFile(path string, content io.Reader, size int64, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".write-*")
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, size)
	err = errors.Join(err, file.Chmod(mode), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

func readFile(path string, limit int64, out *frameWriter) error {
	// O_NONBLOCK keeps a named pipe from holding up the open.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, unix.ELOOP) {
		return errors.New("is a link")
	}
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("is not a regular file")
	case info.Size() > limit:
		return errTooLarge(limit)
	}
	chunk := make([]byte, chunkSize)
	for sent := int64(0); ; {
		n, err := file.Read(chunk)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		sent += int64(n)
		if sent > limit {
			return errTooLarge(limit)
		}
		if err := out.send(frameStdout, chunk[:n]); err != nil {
			return err
		}
	}
}
