// Package buildcache keeps the folders that outlive a sandbox, within a size
// cap. Any number of processes may share a store.
package buildcache

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
)

// DefaultBytes caps a store whose operator set no cap.
const DefaultBytes = 10 << 30

const (
	// trimDelay lets one trim serve all the sandboxes that end close together.
	trimDelay = 30 * time.Second
	// An entry is a folder with the cache itself, and a note of its size whose
	// time is that of its last use.
	dataName, sizeName = "data", "size"
	evictedPrefix      = "evicted-"
)

// Store is a folder of caches.
type Store struct {
	dir   string
	limit int64

	mu      sync.Mutex
	changed map[string]bool
	timer   *time.Timer
	// trimming lets Close wait for a trim that the timer began.
	trimming sync.Mutex
}

// Open returns the store in dir. A zero limit is [DefaultBytes].
func Open(dir string, limit int64) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return &Store{dir: dir, limit: cmp.Or(limit, DefaultBytes), changed: map[string]bool{}}, nil
}

// Lease keeps some caches from eviction.
type Lease struct {
	// Mounts place each cache in the sandbox.
	Mounts []sandbox.Mount
	store  *Store
	locks  []*flock.Flock
	began  time.Time
}

// Lease opens caches for a sandbox whose host user is uid, making those that are new.
func (s *Store) Lease(caches []sandbox.Cache, uid, gid int) (*Lease, error) {
	// Files are stamped by a coarser clock.
	lease := &Lease{store: s, began: time.Now().Add(-10 * time.Millisecond)}
	if len(caches) == 0 {
		return lease, nil
	}
	turn, err := s.takeTurn()
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	for _, cache := range caches {
		key := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", cache.Scope, cache.Name, uid))
		entry := filepath.Join(s.dir, hex.EncodeToString(key[:16]))
		data, lock := filepath.Join(entry, dataName), lockOn(entry)
		lease.locks = append(lease.locks, lock)
		if err := errors.Join(os.MkdirAll(data, 0o755), os.Lchown(data, uid, gid), lock.RLock()); err != nil {
			lease.Release()
			return nil, fmt.Errorf("open the cache %s: %w", cache.Name, err)
		}
		lease.Mounts = append(lease.Mounts, sandbox.Mount{Source: data, Target: cache.Target})
	}
	return lease, nil
}

// Written measures what has been written to the caches during the lease.
func (l *Lease) Written() (size int64) {
	for _, mount := range l.Mounts {
		size += disk.ChangedSince(mount.Source, l.began)
	}
	return size
}

// Release ends the lease. The store is trimmed soon after.
func (l *Lease) Release() {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lock := range l.locks {
		now := time.Now()
		_ = os.Chtimes(filepath.Join(lock.Path(), sizeName), now, now) // a new entry has no note yet
		lock.Close()
		s.changed[lock.Path()] = true
		if s.timer == nil {
			s.timer = time.AfterFunc(trimDelay, func() { _ = s.Trim() }) // the next trim tries again
		}
	}
}

// Trim measures the caches that were used, and evicts the least recently used
// until the store fits. A cache that any process is using stays.
func (s *Store) Trim() error {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	s.mu.Lock()
	changed := s.changed
	s.changed = map[string]bool{}
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	s.mu.Unlock()
	if len(changed) == 0 {
		return nil
	}

	listed, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var entries []entry
	var total int64
	var errs []error
	for _, item := range listed {
		dir := filepath.Join(s.dir, item.Name())
		if strings.HasPrefix(item.Name(), evictedPrefix) {
			_ = disk.Remove(dir) // left by a crash, or being removed by another process
			continue
		}
		e := read(dir)
		if changed[dir] || e.used.IsZero() {
			e.measure()
		}
		entries, total = append(entries, e), total+e.size
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range entries {
		if total <= s.limit {
			break
		}
		evicted, err := s.evict(e.dir)
		errs = append(errs, err)
		if evicted {
			total -= e.size
		}
	}
	return errors.Join(errs...)
}

func (s *Store) evict(dir string) (bool, error) {
	turn, err := s.takeTurn()
	if err != nil {
		return false, err
	}
	lock, evicted := lockOn(dir), filepath.Join(s.dir, evictedPrefix+rand.Text())
	idle, _ := lock.TryLock()
	if idle {
		err = os.Rename(dir, evicted)
	}
	lock.Close()
	turn.Close()
	if !idle || err != nil {
		return false, err
	}
	return true, disk.Remove(evicted)
}

// takeTurn keeps other processes from leasing or evicting.
func (s *Store) takeTurn() (*flock.Flock, error) {
	turn := lockOn(s.dir)
	return turn, turn.Lock()
}

func lockOn(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

type entry struct {
	dir  string
	size int64
	used time.Time
}

// read returns an entry as its note has it, which is empty when there is none.
func read(dir string) entry {
	e, note := entry{dir: dir}, filepath.Join(dir, sizeName)
	if info, err := os.Stat(note); err == nil {
		text, _ := os.ReadFile(note)
		e.size, _ = strconv.ParseInt(string(text), 10, 64)
		e.used = info.ModTime()
	}
	return e
}

func (e *entry) measure() {
	e.size = disk.Size(filepath.Join(e.dir, dataName))
	if e.used.IsZero() {
		e.used = time.Now()
	}
	// Without its note, an entry is measured again by the next trim.
	note := filepath.Join(e.dir, sizeName)
	_ = os.WriteFile(note, strconv.AppendInt(nil, e.size, 10), 0o600)
	_ = os.Chtimes(note, e.used, e.used)
}
