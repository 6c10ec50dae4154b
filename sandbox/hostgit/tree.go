package hostgit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// maxBlobBytes caps a file that is opened, since it is held in memory.
	maxBlobBytes = 64 << 20
	maxLinks     = 16
)

// Tree is the files of one commit, as an [fs.FS] that is safe for concurrent use.
// A link is followed only within the commit, and a submodule is an empty folder.
type Tree struct {
	entries map[string]*treeEntry

	mu       sync.Mutex
	batch    *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

// Tree opens a commit's files. The caller closes it.
func (r Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	listing, err := r.Output(ctx, nil, "ls-tree", "-r", "-t", "-z", "--long", "--full-tree", "--end-of-options", commit)
	if err != nil {
		return nil, err
	}
	t := &Tree{entries: map[string]*treeEntry{".": {name: ".", mode: fs.ModeDir | 0o755}}}
	for _, line := range splitNUL(listing) {
		t.add(line)
	}
	t.batch = r.Command(ctx, "cat-file", "--batch")
	t.requests, err = t.batch.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := t.batch.StdoutPipe()
	if err != nil {
		return nil, err
	}
	t.replies = bufio.NewReader(replies)
	if err := t.batch.Start(); err != nil {
		return nil, fmt.Errorf("git cat-file: %w", err)
	}
	return t, nil
}

// add takes a line of ls-tree: mode, type, hash and size, then a tab and the path.
func (t *Tree) add(line string) {
	meta, name, _ := strings.Cut(line, "\t")
	fields := strings.Fields(meta)
	parent := t.entries[path.Dir(name)]
	if len(fields) != 4 || !fs.ValidPath(name) || parent == nil || t.entries[name] != nil {
		return
	}
	entry := &treeEntry{name: path.Base(name), hash: fields[2], mode: 0o644}
	entry.size, _ = strconv.ParseInt(fields[3], 10, 64) // a folder has none
	switch fields[0] {
	case "040000", "160000":
		entry.mode = fs.ModeDir | 0o755
	case "120000":
		entry.mode = fs.ModeSymlink | 0o777
	case "100755":
		entry.mode = 0o755
	}
	t.entries[name] = entry
	parent.children = append(parent.children, fs.FileInfoToDirEntry(entry))
}

// Close ends the git process that serves the files.
func (t *Tree) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.requests.Close(), t.batch.Wait())
}

// Open implements [fs.FS].
func (t *Tree) Open(name string) (fs.File, error) {
	entry, err := t.find(name)
	var data []byte
	if err == nil && !entry.IsDir() {
		data, err = t.blob(entry)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return &treeFile{Reader: bytes.NewReader(data), entry: entry, unread: slices.Clone(entry.children)}, nil
}

// Stat implements [fs.StatFS], without reading the file.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	entry, err := t.find(name)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return entry, nil
}

func (t *Tree) find(name string) (*treeEntry, error) {
	if !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	at, rest, links := ".", strings.Split(name, "/"), 0
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		entry := t.entries[next]
		switch {
		case !fs.ValidPath(next):
			return nil, errors.New("a link leads out of the repository")
		case entry == nil:
			return nil, fs.ErrNotExist
		case entry.mode&fs.ModeSymlink == 0:
			at, rest = next, rest[1:]
			continue
		}
		target, err := t.blob(entry)
		links++
		isAbsolute := bytes.HasPrefix(target, []byte("/"))
		if err != nil || isAbsolute || links > maxLinks {
			return nil, errors.New("a link leads out of the repository, or in a circle")
		}
		rest = append(strings.Split(string(target), "/"), rest[1:]...)
	}
	return t.entries[at], nil
}

func (t *Tree) blob(entry *treeEntry) ([]byte, error) {
	if entry.size > maxBlobBytes {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxBlobBytes>>20)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, err := fmt.Fprintln(t.requests, entry.hash); err != nil {
		return nil, fmt.Errorf("git cat-file: %w", err)
	}
	header, err := t.replies.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("git cat-file: %w", err)
	}
	if header != fmt.Sprintf("%s blob %d\n", entry.hash, entry.size) {
		return nil, fmt.Errorf("git cat-file: %s", strings.TrimSpace(header))
	}
	data := make([]byte, entry.size+1) // a line end follows the content
	if _, err := io.ReadFull(t.replies, data); err != nil {
		return nil, fmt.Errorf("git cat-file: %w", err)
	}
	return data[:entry.size], nil
}

type treeEntry struct {
	name, hash string
	mode       fs.FileMode
	size       int64
	children   []fs.DirEntry
}

func (e *treeEntry) Name() string       { return e.name }
func (e *treeEntry) Size() int64        { return e.size }
func (e *treeEntry) Mode() fs.FileMode  { return e.mode }
func (e *treeEntry) ModTime() time.Time { return time.Time{} }
func (e *treeEntry) IsDir() bool        { return e.mode.IsDir() }
func (e *treeEntry) Sys() any           { return nil }

type treeFile struct {
	*bytes.Reader
	entry  *treeEntry
	unread []fs.DirEntry
}

func (f *treeFile) Stat() (fs.FileInfo, error) { return f.entry, nil }
func (f *treeFile) Close() error               { return nil }

func (f *treeFile) ReadDir(n int) ([]fs.DirEntry, error) {
	switch {
	case !f.entry.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: f.entry.name, Err: errors.New("not a folder")}
	case n > 0 && len(f.unread) == 0:
		return nil, io.EOF
	case n <= 0 || n > len(f.unread):
		n = len(f.unread)
	}
	entries := f.unread[:n]
	f.unread = f.unread[n:]
	return entries, nil
}
