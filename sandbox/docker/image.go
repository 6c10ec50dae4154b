package docker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/sandbox"
)

// image is what the back end needs to know of a container image.
type image struct {
	id      string
	env     []string
	volumes map[string]struct{}
	health  *container.HealthConfig
}

// findImage pulls the image if the engine lacks it, and if allowed, unless that is nil, agrees.
func (b *Backend) findImage(ctx context.Context, name string, allowed sandbox.Images) (image, error) {
	found, err := b.engine.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		if allowed != nil {
			if err := allowed.CheckAllowed(ctx, name); err != nil {
				return image{}, err
			}
		}
		var pull client.ImagePullResponse
		pull, err = b.engine.ImagePull(ctx, name, client.ImagePullOptions{})
		if err == nil {
			err = pull.Wait(ctx)
			pull.Close()
		}
		if err == nil {
			found, err = b.engine.ImageInspect(ctx, name)
		}
	}
	switch {
	case ctx.Err() != nil:
		return image{}, ctx.Err()
	case err != nil:
		return image{}, &sandbox.ImageError{Name: name, Err: err}
	case found.Config == nil:
		return image{id: found.ID}, nil
	case found.Config.Labels[ownerLabel] != "":
		// The engine accepts the first digits of an id as a name.
		return image{}, fmt.Errorf("%w: the image %s is another job's snapshot", sandbox.ErrUnsupported, name)
	}
	return image{id: found.ID, env: found.Config.Env, volumes: found.Config.Volumes, health: found.Config.Healthcheck}, nil
}

func (b *Backend) removeImage(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if _, err := b.engine.ImageRemove(ctx, id, client.ImageRemoveOptions{}); err != nil && !errdefs.IsNotFound(err) {
		return err
	}
	return nil
}

// snapshot is a [sandbox.Snapshot]: an image, kept while anything is built on it.
type snapshot struct {
	backend *Backend
	image   image
	root    bool
	parent  *snapshot

	mu       sync.Mutex
	users    int
	released bool
}

// Owns reports whether the snapshot is one of this back end's.
func (b *Backend) Owns(from sandbox.Snapshot) bool {
	s, ok := from.(*snapshot)
	return ok && s.backend == b
}

// hold counts a new user, unless the snapshot was released.
func (s *snapshot) hold() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return errors.New("the snapshot was released")
	}
	s.users++
	return nil
}

// holdAgain counts one more use by a caller that already holds the snapshot.
func (s *snapshot) holdAgain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users++
}

func (s *snapshot) drop() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	s.users--
	unused := s.users == 0
	s.mu.Unlock()
	if !unused {
		return nil
	}
	return errors.Join(s.backend.removeImage(s.image.id), s.parent.drop())
}

func (s *snapshot) Release() error {
	s.mu.Lock()
	again := s.released
	s.released = true
	s.mu.Unlock()
	if again {
		return nil
	}
	return s.drop()
}
