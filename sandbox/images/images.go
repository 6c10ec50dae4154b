// Package images keeps the systems that whole machines run in: OCI images that
// it pulls, and systems that it builds from this machine's package registry. It
// is the binary's own and promises no stable API.
//
// Each is unpacked once, shared by every repository, and never written again.
package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/buildcache"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

// The parts of a stored image. The description is written last, so it marks a whole one.
const rootName, descriptionName, lockName = "root", "image.json", "lock"

// Options configure a [Store].
type Options struct {
	// Dir holds the images. Processes may share it.
	Dir string
	// CacheBytes caps the images together. Zero takes the default.
	CacheBytes int64
	// ImageBytes caps one unpacked image. Zero takes the default disk cap.
	ImageBytes int64
	// System is the operator's image for jobs that ask for root. Empty builds one.
	System string
}

// Store is a folder of images. It is safe for concurrent use.
type Store struct {
	opts  Options
	cache *buildcache.Store
}

// Open returns the store in a folder.
func Open(opts Options) (*Store, error) {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	cache, err := buildcache.Open(dir, opts.CacheBytes)
	if err != nil {
		return nil, err
	}
	opts.ImageBytes = sandbox.Limits{Disk: opts.ImageBytes}.OrDefault().Disk
	return &Store{opts: opts, cache: cache}, nil
}

// CheckUsers says what this user lacks for owning an image's files, or running in one.
func CheckUsers() error {
	_, err := userns.Find()
	return err
}

// Close evicts the images used longest ago, until the rest fit.
func (s *Store) Close() error { return s.cache.Trim() }

// For returns the store as one job sees it. The images that the job names are
// read through egress alone, which holds the allowlist. Before slow work,
// progress is told what it is.
func (s *Store) For(egress http.RoundTripper, progress func(message string)) sandbox.Images {
	return &source{Store: s, egress: egress, progress: progress}
}

// source is a [sandbox.Images].
type source struct {
	*Store
	egress   http.RoundTripper
	progress func(string)
}

func (s *source) System(ctx context.Context) (*sandbox.Image, error) {
	if s.opts.System == "" {
		return s.build(ctx, runnerSystem)
	}
	return s.pullSystem(ctx)
}

func (s *source) WithPackages(ctx context.Context, packages []string) (*sandbox.Image, error) {
	return s.build(ctx, recipe{variant: "essential", packages: packages})
}

// obtain returns the image that key names. If the store lacks it, fill unpacks it and describes it.
func (s *Store) obtain(ctx context.Context, key string, fill func(*unpacker) (*sandbox.Image, error)) (*sandbox.Image, error) {
	ids, err := userns.Find()
	if err != nil {
		return nil, err
	}
	// The files belong to the range of ids, so another range needs its own copy.
	entry := sandbox.Cache{Scope: fmt.Sprint(ids), Name: key}
	lease, err := s.cache.Lease([]sandbox.Cache{entry}, os.Geteuid(), os.Getegid())
	if err != nil {
		return nil, err
	}
	dir := lease.Mounts[0].Source
	image, err := readDescription(dir)
	if err != nil {
		image, err = s.fillOnce(ctx, dir, fill)
	}
	if err != nil {
		lease.Release()
		return nil, err
	}
	image.Dir, image.Release = filepath.Join(dir, rootName), sync.OnceFunc(lease.Release)
	return image, nil
}

func readDescription(dir string) (*sandbox.Image, error) {
	content, err := os.ReadFile(filepath.Join(dir, descriptionName))
	if err != nil {
		return nil, err
	}
	image := &sandbox.Image{}
	return image, json.Unmarshal(content, image)
}

// fillOnce waits for any other process that is unpacking the same image.
func (s *Store) fillOnce(ctx context.Context, dir string, fill func(*unpacker) (*sandbox.Image, error)) (*sandbox.Image, error) {
	lock := flock.New(filepath.Join(dir, lockName))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	if image, err := readDescription(dir); err == nil {
		return image, nil
	}
	root := filepath.Join(dir, rootName)
	// A crash may have left part of it.
	if err := errors.Join(disk.Remove(root), os.Mkdir(root, 0o755)); err != nil {
		return nil, err
	}
	image, err := fill(&unpacker{dir: root, limit: s.opts.ImageBytes})
	if err != nil {
		return nil, errors.Join(err, disk.Remove(root))
	}
	image.HasSudo = hasSudo(root)
	description, err := json.Marshal(image)
	if err != nil {
		return nil, err
	}
	return image, os.WriteFile(filepath.Join(dir, descriptionName), description, 0o600)
}

func hasSudo(dir string) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()
	_, programErr := root.Lstat("usr/bin/sudo")
	_, settingsErr := root.Lstat("etc/sudoers.d")
	return programErr == nil && settingsErr == nil
}
