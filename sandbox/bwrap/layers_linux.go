package bwrap

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
)

// maxLayers is the kernel's limit for one overlay.
const maxLayers = 500

// The folders of a layer, which become the sandbox's Home and Temp.
const homeName, tempName = "home", "tmp"

// layer is what a sandbox wrote between two snapshots. It never changes.
type layer struct {
	name  string
	users int
	size  func() int64
	// layout is set in the base of a whole machine's stack.
	layout *layout
}

// stack lists layers from the newest down to the base.
type stack []*layer

// layout is nil for an ordinary sandbox.
func (s stack) layout() *layout { return s[len(s)-1].layout }

// layerStore counts who uses each layer. Their names are short and relative
// to its folder, since the names of a whole stack must fit in one page.
type layerStore struct {
	scratch *disk.Scratch
	dir     string
	base    stack

	mu      sync.Mutex
	last    int64
	layouts map[*layout]bool
}

func newLayerStore(scratch *disk.Scratch) (*layerStore, error) {
	s := &layerStore{scratch: scratch, dir: filepath.Join(scratch.Dir, "layers"), base: stack{{name: "0", users: 1}}, layouts: map[*layout]bool{}}
	base := filepath.Join(s.dir, s.base[0].name)
	uid, gid := box.HostUser()
	for name, mode := range map[string]os.FileMode{homeName: 0o755, tempName: 0o777 | os.ModeSticky} {
		dir := filepath.Join(base, name)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, uid, gid), os.Chmod(dir, mode)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// push moves upper into the store. The caller's hold on below becomes one on the result.
func (s *layerStore) push(upper string, below stack) (stack, error) {
	if written, err := os.ReadDir(upper); err != nil || len(written) == 0 {
		return below, err
	}
	if len(below) >= maxLayers {
		return below, fmt.Errorf("snapshots cannot be stacked more than %d deep", maxLayers-1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	top := &layer{name: strconv.FormatInt(s.last, 36), users: 1}
	dir := filepath.Join(s.dir, top.name)
	top.size = sync.OnceValue(func() int64 { return disk.Size(dir) })
	if err := os.Rename(upper, dir); err != nil {
		return below, err
	}
	return slices.Concat(stack{top}, below), nil
}

// newBase returns the stack that a new whole machine holds, and the folder to make for its layer.
func (s *layerStore) newBase(l *layout) (stack, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	base := &layer{name: strconv.FormatInt(s.last, 36), users: 1, layout: l}
	s.layouts[l] = true
	return stack{base}, filepath.Join(s.dir, base.name)
}

// close releases the images of the snapshots that are left.
func (s *layerStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.layouts {
		l.release()
	}
}

func (s *layerStore) hold(layers stack) stack {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range layers {
		l.users++
	}
	return layers
}

func (s *layerStore) release(layers stack) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range layers {
		l.users--
		if l.users > 0 {
			continue
		}
		s.scratch.Discard(filepath.Join(s.dir, l.name))
		if l.layout != nil {
			l.layout.release()
			delete(s.layouts, l.layout)
		}
	}
}

// snapshot is a [sandbox.Snapshot].
type snapshot struct {
	store *layerStore

	mu      sync.Mutex
	layers  stack // nil once released
	isWhole bool
}

func (s *snapshot) hold() (stack, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layers == nil {
		return nil, errors.New("the snapshot was released")
	}
	return s.store.hold(s.layers), nil
}

func (s *snapshot) Release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.release(s.layers)
	s.layers = nil
	return nil
}
