package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

// gVisorMarker keeps gVisor from covering an empty /tmp with memory, which no snapshot would keep.
const gVisorMarker = sandbox.Temp + "/.pipeproof"

// archive is a tar of what a container needs before it starts.
type archive struct {
	content bytes.Buffer
	writer  *tar.Writer
	err     error
}

func (a *archive) add(header tar.Header, content []byte) {
	header.Name, header.Size, header.ModTime = strings.TrimPrefix(header.Name, "/"), int64(len(content)), time.Now()
	if a.err == nil {
		a.err = a.writer.WriteHeader(&header)
	}
	if a.err == nil {
		_, a.err = a.writer.Write(content)
	}
}

// addFiles copies rather than mounts, so that a job's package manager can still replace them.
func (m *machine) addFiles(ctx context.Context) error {
	a := &archive{}
	a.writer = tar.NewWriter(&a.content)
	// Toolchains are often mounted below root's home, which images close to others.
	a.add(tar.Header{Name: "/root", Typeflag: tar.TypeDir, Mode: 0o755}, nil)
	a.add(tar.Header{Name: sandbox.Temp, Typeflag: tar.TypeDir, Mode: 0o1777}, nil)
	if m.backend.gVisor() {
		a.add(tar.Header{Name: gVisorMarker, Mode: 0o644, Uid: m.uid, Gid: m.gid}, nil)
	}
	for _, dir := range m.homeFolders() {
		a.add(tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755, Uid: m.uid, Gid: m.gid}, nil)
	}
	if len(m.spec.CABundle) > 0 {
		for _, store := range box.TrustFiles() {
			a.add(tar.Header{Name: store, Mode: 0o644}, m.spec.CABundle)
		}
	}
	if m.spec.Root {
		a.add(tar.Header{Name: "/usr/local/bin/sudo", Mode: 0o755}, box.RootsSudo)
	} else if m.from == nil {
		for file, line := range map[string]string{
			"/etc/passwd": fmt.Sprintf("runner:x:%d:%d:runner:%s:/bin/sh\n", m.uid, m.gid, sandbox.Home),
			"/etc/group":  fmt.Sprintf("runner:x:%d:\n", m.gid),
		} {
			a.add(tar.Header{Name: file, Mode: 0o644}, append([]byte(line), m.imageFile(ctx, file)...))
		}
	}
	err := errors.Join(a.err, a.writer.Close())
	if err == nil {
		_, err = m.backend.engine.CopyToContainer(ctx, m.containers[0], client.CopyToContainerOptions{
			DestinationPath: "/", Content: &a.content, AllowOverwriteDirWithFile: true,
		})
	}
	if err != nil {
		return fmt.Errorf("prepare the container: %w", err)
	}
	return nil
}

// checkWritesShow refuses a gVisor that keeps writes to itself, as newer ones do
// by default. Snapshots would silently be empty.
func (m *machine) checkWritesShow(ctx context.Context) error {
	if !m.backend.gVisor() {
		return nil
	}
	if err := m.client.WriteFile(ctx, gVisorMarker, []byte("\n"), 0o644); err != nil {
		return err
	}
	seen, err := m.backend.engine.ContainerStatPath(ctx, m.containers[0], client.ContainerStatPathOptions{Path: gVisorMarker})
	if err == nil && seen.Stat.Size == 0 {
		return &sandbox.UnavailableError{Cause: "gVisor hides a container's files from Docker", Mend: installGVisor}
	}
	return err
}

// homeFolders lists the home and the folders in it that lead to a mount, which
// the engine would make for root alone.
func (m *machine) homeFolders() []string {
	var targets []string
	for _, bind := range slices.Concat(m.spec.Mounts, m.caches.Mounts) {
		targets = append(targets, path.Clean(bind.Target))
	}
	leaves := slices.Clone(targets)
	for _, cache := range m.spec.Caches {
		leaves = append(leaves, path.Clean(cache.Target)) // one that is not kept is a plain folder
	}
	dirs := []string{sandbox.Home}
	for _, dir := range leaves {
		for ; strings.HasPrefix(dir, sandbox.Home+"/"); dir = path.Dir(dir) {
			if !slices.ContainsFunc(targets, func(target string) bool { return strings.HasPrefix(dir+"/", target+"/") }) {
				dirs = append(dirs, dir)
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// imageFile returns a small file of the container, or nothing if the image has none.
func (m *machine) imageFile(ctx context.Context, name string) []byte {
	const limit = 1 << 20
	copied, err := m.backend.engine.CopyFromContainer(ctx, m.containers[0], client.CopyFromContainerOptions{SourcePath: name})
	if err != nil {
		return nil
	}
	defer copied.Content.Close()
	entries := tar.NewReader(copied.Content)
	if _, err := entries.Next(); err != nil {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(entries, limit))
	return content
}
