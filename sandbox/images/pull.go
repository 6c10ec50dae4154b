package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// maxLayers is about as many as Docker allows.
const maxLayers = 128

func (s *source) Pull(ctx context.Context, imageName string) (*sandbox.Image, error) {
	// The name is looked up even if the image is stored, so that the allowlist always decides.
	found, err := lookUp(atPullHost(imageName), remote.WithContext(ctx), remote.WithTransport(s.egress))
	var image *sandbox.Image
	if err == nil {
		image, err = s.store(ctx, imageName, found)
	}
	if err == nil {
		return image, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if refusal, refused := errors.AsType[*egress.Refusal](err); refused {
		err = refusal
	}
	return nil, &sandbox.ImageError{Name: imageName, Err: err}
}

func (s *source) CheckAllowed(ctx context.Context, imageName string) error {
	reference, err := name.ParseReference(atPullHost(imageName))
	if err != nil {
		return &sandbox.ImageError{Name: imageName, Err: err}
	}
	registry := reference.Context().Registry
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, registry.Scheme()+"://"+registry.RegistryStr()+"/v2/", nil)
	if err != nil {
		return &sandbox.ImageError{Name: imageName, Err: err}
	}
	res, err := s.egress.RoundTrip(req)
	if err == nil {
		return res.Body.Close()
	}
	// A Docker engine may have a mirror, and so reach a registry that this process cannot.
	if refusal, refused := errors.AsType[*egress.Refusal](err); refused && refusal.Reason == egress.Unreachable {
		return nil
	}
	return &sandbox.ImageError{Name: imageName, Err: err}
}

// pullSystem reads the operator's image directly, with the operator's Docker credentials.
func (s *source) pullSystem(ctx context.Context) (*sandbox.Image, error) {
	found, err := lookUp(s.opts.System, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	var image *sandbox.Image
	if err == nil {
		image, err = s.store(ctx, s.opts.System, found)
	}
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: PIPEPROOF_SANDBOX_IMAGE, %s, could not be pulled: %w", sandbox.ErrUnsupported, s.opts.System, err)
	}
	return image, err
}

// atPullHost names a Docker Hub image by the host that Docker itself pulls from,
// which is the one that allowlists have. The library would ask another.
func atPullHost(imageName string) string {
	reference, err := name.ParseReference(imageName)
	if err != nil || reference.Context().RegistryStr() != name.DefaultRegistry {
		return imageName
	}
	return "registry-1.docker.io" + strings.TrimPrefix(reference.Name(), name.DefaultRegistry)
}

func lookUp(imageName string, options ...remote.Option) (v1.Image, error) {
	reference, err := name.ParseReference(imageName)
	if err != nil {
		return nil, err
	}
	return remote.Image(reference, append(options, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))...)
}

// store keeps an image under the digest of its manifest. The library checks each layer against that.
func (s *source) store(ctx context.Context, imageName string, image v1.Image) (*sandbox.Image, error) {
	digest, err := image.Digest()
	if err != nil {
		return nil, err
	}
	return s.obtain(ctx, digest.String(), func(into *unpacker) (*sandbox.Image, error) {
		s.progress("Pulling " + imageName)
		file, err := configOf(image)
		if err != nil {
			return nil, err
		}
		if cmp.Or(file.Architecture, runtime.GOARCH) != runtime.GOARCH {
			return nil, fmt.Errorf("it is for %s, and this machine is %s", file.Architecture, runtime.GOARCH)
		}
		layers, err := image.Layers()
		if err != nil {
			return nil, err
		}
		if len(layers) == 0 || len(layers) > maxLayers {
			return nil, fmt.Errorf("it has %d layers, and an image needs 1 to %d", len(layers), maxLayers)
		}
		for _, layer := range layers {
			if err := unpackLayer(ctx, layer, into); err != nil {
				return nil, err
			}
		}
		return describe(file.Config), nil
	})
}

func unpackLayer(ctx context.Context, layer v1.Layer, into *unpacker) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := into.unpack(ctx, content); err != nil {
		return err
	}
	// The digest is checked at the end of the stream, which lies after the end of the archive.
	const maxPadding = 16 << 20
	_, err = io.CopyN(io.Discard, content, maxPadding)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a download cut short
		return nil
	}
	return cmp.Or(err, errors.New("a layer goes on after the end of its archive"))
}

func describe(config v1.Config) *sandbox.Image {
	image := &sandbox.Image{
		Env: config.Env, Entrypoint: config.Entrypoint, Cmd: config.Cmd,
		User: config.User, WorkDir: config.WorkingDir, StopSignal: config.StopSignal,
	}
	for exposed := range config.ExposedPorts {
		if port, err := strconv.Atoi(strings.TrimSuffix(exposed, "/tcp")); err == nil {
			image.Ports = append(image.Ports, port)
		}
	}
	slices.Sort(image.Ports)
	if check := config.Healthcheck; check != nil && len(check.Test) > 1 {
		image.Health = sandbox.Health{Interval: check.Interval, Timeout: check.Timeout, StartPeriod: check.StartPeriod, Retries: check.Retries}
		image.HealthArgs = check.Test[1:]
		if check.Test[0] == "CMD-SHELL" {
			image.HealthArgs = []string{"/bin/sh", "-c", check.Test[1]}
		}
	}
	return image
}

const maxConfigBytes = 4 << 20

// configOf checks the size that the manifest claims, since the library reads that much into memory.
func configOf(image v1.Image) (*v1.ConfigFile, error) {
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	if size := manifest.Config.Size; size < 0 || size > maxConfigBytes {
		return nil, fmt.Errorf("its configuration is larger than the limit of %d MiB", maxConfigBytes>>20)
	}
	return image.ConfigFile()
}
