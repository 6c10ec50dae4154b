package bwrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pipeproof/pipeproof/sandbox"
)

// A whole machine's layer has a folder for each overlay: these two, and each
// service's number with one of these after it.
const systemPart, workspacePart = "s", "w"

func servicePart(index int, part string) string { return strconv.Itoa(index) + part }

// layout is what a whole machine is made of. All its snapshots share it.
type layout struct {
	// image is the job's system, or nil for the host's folders.
	image *sandbox.Image
	root  bool
	// jobNamedImage says that the job runs in its own `container:`, where GitHub runs it as root.
	jobNamedImage bool
	services      []serviceLayout
}

type serviceLayout struct {
	sandbox.Service
	// image is nil for a service in the host's folders.
	image *sandbox.Image
}

// usesSudo reports whether commands run as the runner and become root through sudo, as on GitHub.
func (l *layout) usesSudo() bool { return l.root && !l.jobNamedImage && l.image.HasSudo }

func (l *layout) jobUser() int {
	if l.root && !l.usesSudo() {
		return 0
	}
	return runnerUID
}

func (l *layout) serviceSpecs() (specs []sandbox.Service) {
	for _, service := range l.services {
		specs = append(specs, service.Service)
	}
	return specs
}

// images returns the layout's images by their part of a layer. A part that has none starts empty.
func (l *layout) images() map[string]*sandbox.Image {
	images := map[string]*sandbox.Image{systemPart: l.image, workspacePart: nil}
	for i, service := range l.services {
		images[servicePart(i, systemPart)], images[servicePart(i, workspacePart)] = service.image, nil
	}
	return images
}

func (l *layout) release() {
	for _, image := range l.images() {
		if image != nil {
			image.Release()
		}
	}
}

// newLayout obtains a spec's images, and returns a stack whose one layer links to them.
func (b *Backend) newLayout(ctx context.Context, spec sandbox.Spec) (stack, error) {
	l := &layout{root: spec.Root, jobNamedImage: spec.Image != ""}
	if err := l.obtainImages(ctx, spec); err != nil {
		l.release()
		return nil, err
	}
	layers, dir := b.layers.newBase(l)
	errs := []error{os.Mkdir(dir, 0o755)}
	for part, image := range l.images() {
		if image == nil {
			errs = append(errs, os.Mkdir(filepath.Join(dir, part), 0o755))
		} else {
			errs = append(errs, os.Symlink(image.Dir, filepath.Join(dir, part)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		b.layers.release(layers)
		return nil, err
	}
	return layers, nil
}

// obtainImages takes the services first, so that no system is built for a job that cannot start.
func (l *layout) obtainImages(ctx context.Context, spec sandbox.Spec) (err error) {
	needsImages := spec.Root || spec.Image != "" || len(spec.Services) > 0
	if needsImages && spec.Images == nil {
		return fmt.Errorf("%w: %s needs images, and none were given", sandbox.ErrUnsupported, spec.NeedsMachine())
	}
	for _, service := range spec.Services {
		var image *sandbox.Image
		switch {
		case service.Image != "":
			image, err = spec.Images.Pull(ctx, service.Image)
		case len(service.Packages) > 0:
			image, err = spec.Images.WithPackages(ctx, service.Packages)
		}
		if err != nil {
			return err
		}
		l.services = append(l.services, serviceLayout{Service: service, image: image})
	}
	switch {
	case spec.Image != "":
		l.image, err = spec.Images.Pull(ctx, spec.Image)
	case spec.Root:
		l.image, err = spec.Images.System(ctx)
	}
	return err
}
