package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// opens notes what is opened in some folders. It uses inotify, which never makes
// the job wait. A trap on each open would slow a build by more than a tenth.
type opens struct {
	mu      sync.Mutex
	fd      int
	folders map[int32]string
	// files and listed are sets of paths.
	files, listed map[string]bool
	size          int
	missed        string
	stopped       bool
}

// opensInterval is short enough that the kernel's queue of 16,384 events seldom fills.
const opensInterval = 10 * time.Millisecond

func watchOpens(folders []string) *opens {
	o := &opens{fd: -1, folders: map[int32]string{}, files: map[string]bool{}, listed: map[string]bool{}}
	if len(folders) == 0 {
		return o
	}
	var err error
	if o.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		o.missed = "files cannot be watched: " + err.Error()
		return o
	}
	for _, folder := range folders {
		id, err := unix.InotifyAddWatch(o.fd, folder, unix.IN_OPEN|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
		switch {
		case err == nil:
			o.folders[int32(id)] = folder
		case errors.Is(err, unix.ENOSPC):
			o.missed = "it has more folders than fs.inotify.max_user_watches allows"
		}
	}
	go func() {
		for o.drain() {
			time.Sleep(opensInterval)
		}
	}()
	return o
}

// drain takes the events that are queued, and reports whether more may come.
func (o *opens) drain() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	var buffer [32 << 10]byte
	// The bound is for a background process that opens files faster than they are taken.
	for reads := 0; !o.stopped && reads < 1000; reads++ {
		n, _ := unix.Read(o.fd, buffer[:])
		if n <= 0 {
			break
		}
		for events := buffer[:n]; len(events) >= unix.SizeofInotifyEvent; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			o.note(o.folders[id], string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")), mask)
			events = events[end:]
		}
	}
	return !o.stopped
}

func (o *opens) note(folder, name string, mask uint32) {
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		o.missed = "it opened files faster than they could be noted"
	case mask&unix.IN_OPEN == 0:
	case len(o.files)+len(o.listed) >= maxTraceEntries || o.size > maxTraceBytes/6:
		o.missed = tooMuch
	case name == "":
		o.add(o.listed, folder)
	case mask&unix.IN_ISDIR == 0:
		o.add(o.files, folder+"/"+name)
	}
}

func (o *opens) add(set map[string]bool, name string) {
	if !set[name] {
		set[name], o.size = true, o.size+len(name)
	}
}

// send writes what was noted as lines of a trace.
func (o *opens) send(to io.Writer) error {
	var entries []traceEntry
	for _, name := range slices.Sorted(maps.Keys(o.files)) {
		entries = append(entries, traceEntry{Opened: []byte(name)})
	}
	for _, name := range slices.Sorted(maps.Keys(o.listed)) {
		entries = append(entries, traceEntry{Listed: []byte(name)})
	}
	return writeEntries(to, entries, o.missed)
}

func (o *opens) stop() {
	if o.fd >= 0 {
		o.drain()
		// Closing takes the kernel some milliseconds, which the job need not wait for.
		defer func() { go unix.Close(o.fd) }()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopped = true
}
