package egress

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

// sharedFiles are the released files that every run may reuse. A recording
// holds a hard link to each one that it uses, so eviction never disturbs it.
//
// A file is the body, then its head in JSON, then the body's size in eight
// bytes. One that a crash cut short therefore does not parse.
type sharedFiles struct {
	dir   string
	limit int64
	grown atomic.Bool
}

const sizeField = 8

// keep shares a whole body. If that fails, a later run downloads it again.
func (s *sharedFiles) keep(key string, h head, file *os.File) {
	size, seekErr := file.Seek(0, io.SeekCurrent)
	trailer, err := json.Marshal(h)
	err = errors.Join(err, seekErr)
	if err == nil {
		_, err = file.Write(binary.BigEndian.AppendUint64(trailer, uint64(size)))
	}
	if err == nil && os.Link(file.Name(), filepath.Join(s.dir, key)) == nil {
		markUsed(file.Name())
		s.grown.Store(true)
	}
}

// markUsed orders eviction. The time that a write leaves will not do: the kernel
// takes it from a coarse clock, so it can tie with, or precede, an earlier use.
func markUsed(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// reuse fills a with the shared file for key, if there is one.
func (s *sharedFiles) reuse(key string, a *answer) bool {
	shared := filepath.Join(s.dir, key)
	if os.Link(shared, a.path) != nil {
		return false
	}
	size, err := readTrailer(a.path, &a.head)
	if err != nil {
		os.Remove(a.path)
		os.Remove(shared)
		return false
	}
	markUsed(a.path)
	a.advance(size, io.EOF)
	return true
}

func readTrailer(path string, h *head) (bodySize int64, err error) {
	const maxHead = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	end, err := file.Seek(-sizeField, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	if err := binary.Read(file, binary.BigEndian, &bodySize); err != nil {
		return 0, err
	}
	if bodySize < 0 || bodySize > end || end-bodySize > maxHead {
		return 0, io.ErrUnexpectedEOF
	}
	return bodySize, json.NewDecoder(io.NewSectionReader(file, bodySize, end-bodySize)).Decode(h)
}

// trim evicts the least recently used files until the rest fit.
func (s *sharedFiles) trim() error {
	if !s.grown.Swap(false) {
		return nil
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	var total int64
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files, total = append(files, info), total+info.Size()
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		if total <= s.limit {
			break
		}
		if err := os.Remove(filepath.Join(s.dir, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		total -= file.Size()
	}
	return nil
}
