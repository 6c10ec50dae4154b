// Package imagetest serves small images from a registry on loopback, for tests
// and benchmarks. It is the binary's own and promises no stable API.
package imagetest

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
)

// Registry is a running registry.
type Registry struct {
	*httptest.Server
	// Host is its address, as an allowlist or an image's name would have it.
	Host string
}

// Start starts an empty registry.
func Start() *Registry {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	return &Registry{Server: server, Host: server.Listener.Addr().String()}
}

// Push adds an image whose layers are tar archives, and returns its full name.
func (r *Registry) Push(repository string, config v1.Config, layers ...[]byte) (string, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	if err != nil {
		return "", err
	}
	for _, layer := range layers {
		image, err = mutate.AppendLayers(image, static.NewLayer(layer, types.DockerUncompressedLayer))
		if err != nil {
			return "", err
		}
	}
	reference, err := name.ParseReference(r.Host + "/" + repository)
	if err != nil {
		return "", err
	}
	return reference.String(), remote.Write(reference, image)
}

// PushBusyBox adds an image of [BusyBox], and returns its full name.
func (r *Registry) PushBusyBox(repository string, config v1.Config) (string, error) {
	layer, err := BusyBox()
	if err != nil {
		return "", err
	}
	return r.Push(repository, config, layer)
}

// Entry is one member of an archive.
type Entry struct {
	tar.Header
	Content string
}

// Archive returns a tar of the entries.
func Archive(entries ...Entry) ([]byte, error) {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	var errs []error
	for _, entry := range entries {
		entry.Size = int64(len(entry.Content))
		err := archive.WriteHeader(&entry.Header)
		_, writeErr := io.WriteString(archive, entry.Content)
		errs = append(errs, err, writeErr)
	}
	err := errors.Join(append(errs, archive.Close())...)
	return content.Bytes(), err
}

// BusyBox returns a tar of a system that has only this machine's static BusyBox.
func BusyBox() ([]byte, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, fmt.Errorf("%w; run .ci/setup test", err)
	}
	program, readErr := os.ReadFile(path)
	applets, listErr := exec.Command(path, "--list").Output()
	if err := errors.Join(readErr, listErr); err != nil {
		return nil, err
	}
	entries := []Entry{
		{tar.Header{Name: "bin/busybox", Mode: 0o755}, string(program)},
		{tar.Header{Name: "etc/passwd", Mode: 0o644}, "root:x:0:0:root:/root:/bin/sh\nweb:x:80:80::/srv:/bin/sh\n"},
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			entries = append(entries, Entry{Header: tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}})
		}
	}
	return Archive(entries...)
}

// CacheDir returns a temporary folder whose files may come to belong to a machine's users.
func CacheDir(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		if err := disk.Remove(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// SharedCacheDir is a [CacheDir] with the images and toolchains of every other
// test and run that asks for one, since building a system takes minutes.
func SharedCacheDir(t testing.TB) string {
	dir := CacheDir(t)
	userCache, err := os.UserCacheDir()
	for _, folder := range []string{"images", "toolchains"} {
		shared := filepath.Join(userCache, "pipeproof-test", folder)
		if err := errors.Join(err, os.MkdirAll(shared, 0o755), os.Symlink(shared, filepath.Join(dir, folder))); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
