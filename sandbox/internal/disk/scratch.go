package disk

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
)

// Scratch is a private folder that is locked for as long as its process lives,
// so that several processes can share a parent and still tell what a crash left.
type Scratch struct {
	// ID is the folder's name, and is unique.
	ID, Dir string
	lock    *flock.Flock
	removal sync.WaitGroup
}

// NewScratch makes a folder below parent. In the background it removes those
// whose owners are dead, each once sweep has freed what else that owner left.
func NewScratch(parent string, sweep func(dir string) error) (*Scratch, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// The parent's lock hides the moment between making a folder and locking it.
	turn := lockOn(parent)
	if err := turn.Lock(); err != nil {
		return nil, err
	}
	defer turn.Close()

	id := strings.ToLower(rand.Text()[:10])
	s := &Scratch{ID: id, Dir: filepath.Join(parent, id)}
	if err := os.Mkdir(s.Dir, 0o700); err != nil {
		return nil, err
	}
	s.lock = lockOn(s.Dir)
	if err := s.lock.Lock(); err != nil {
		return nil, errors.Join(err, os.Remove(s.Dir))
	}
	entries, _ := os.ReadDir(parent) // sweeping is tried again at every start
	for _, entry := range entries {
		s.removeIfOrphaned(filepath.Join(parent, entry.Name()), sweep)
	}
	return s, nil
}

// claimedMark is in a temporary folder once its lock has been taken.
const claimedMark = ".claimed"

// NewTemporary makes a folder in the system's temporary one, and removes those with the same prefix whose owners are dead.
func NewTemporary(prefix string) (*Scratch, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, err
	}
	s := &Scratch{ID: filepath.Base(dir), Dir: dir, lock: lockOn(dir)}
	if err := errors.Join(s.lock.Lock(), os.WriteFile(filepath.Join(dir, claimedMark), nil, 0o600)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	entries, _ := os.ReadDir(filepath.Dir(dir)) // sweeping is tried again at every start
	for _, entry := range entries {
		other := filepath.Join(filepath.Dir(dir), entry.Name())
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) && isOwnAndClaimed(other) {
			s.removeIfOrphaned(other, nil)
		}
	}
	return s, nil
}

// isOwnAndClaimed leaves other users' folders alone, also for root.
func isOwnAndClaimed(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, claimedMark))
	if err != nil {
		return false
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(owner.Uid) == os.Geteuid()
}

func (s *Scratch) removeIfOrphaned(dir string, sweep func(dir string) error) {
	claim := lockOn(dir)
	if orphaned, _ := claim.TryLock(); orphaned {
		s.removal.Go(func() {
			defer claim.Close()
			if sweep == nil || sweep(dir) == nil {
				_ = Remove(dir)
			}
		})
	}
}

func lockOn(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// Discard removes a tree inside the folder in the background, since a large one takes seconds.
func (s *Scratch) Discard(dir string) {
	s.removal.Go(func() { _ = Remove(dir) }) // Close tries again, and reports it
}

// Close removes the folder.
func (s *Scratch) Close() error {
	s.removal.Wait()
	return errors.Join(Remove(s.Dir), s.lock.Close())
}

// Abandon leaves the folder for the next process to sweep.
func (s *Scratch) Abandon() {
	s.removal.Wait()
	s.lock.Close()
}
