package images

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/moby/go-archive"
	"github.com/moby/sys/user"

	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

// unpackArg makes this program unpack its input into the folder that follows.
const unpackArg = "__sandbox-unpack"

func init() {
	if len(os.Args) != 3 || os.Args[1] != unpackArg {
		return
	}
	if err := unpackConfined(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// unpackConfined makes dir this process's root first, so that no name or link in the archive can lead outside it.
func unpackConfined(dir string) error {
	syscall.Umask(0)
	if err := errors.Join(os.Chown(dir, userns.FirstID, userns.FirstID), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	ids := []user.IDMap{{ID: 0, ParentID: userns.FirstID, Count: userns.Size}}
	options, done, err := archive.WithProcSelfFD(&archive.TarOptions{InUserNS: true, IDMap: user.IdentityMapping{UIDMaps: ids, GIDMaps: ids}})
	if err != nil {
		return err
	}
	defer done()
	if err := errors.Join(syscall.Chroot(dir), os.Chdir("/")); err != nil {
		return err
	}
	_, err = archive.UnpackLayer("/", os.Stdin, options)
	return err
}

// unpacker applies the layers of one image to a folder.
type unpacker struct {
	dir string
	// limit caps used, the space that the layers take together.
	limit, used int64
}

func (u *unpacker) unpack(ctx context.Context, layer io.Reader) error {
	var stderr box.ErrorOutput
	cmd := userns.Command(unpackArg, u.dir)
	cmd.Stderr = &stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := userns.Start(cmd); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	copyErr := u.copyHarmless(tar.NewWriter(input), tar.NewReader(layer))
	input.Close()
	waitErr := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case copyErr != nil && !errors.Is(copyErr, syscall.EPIPE):
		return copyErr
	case waitErr != nil:
		return fmt.Errorf("unpack a layer: %s", cmp.Or(stderr.String(), waitErr.Error()))
	}
	return nil
}

// copyHarmless passes on only files, folders and links. It leaves out devices and
// extended attributes, which an overlay would obey, and stops at the size limit.
func (u *unpacker) copyHarmless(to *tar.Writer, from *tar.Reader) error {
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return fmt.Errorf("read a layer: %w", err)
		}
		if !u.charge(header) {
			return fmt.Errorf("unpacked, it is larger than the disk cap of %d MiB", u.limit>>20)
		}
		kept := &tar.Header{
			Typeflag: header.Typeflag, Name: header.Name, Linkname: header.Linkname, Mode: header.Mode & 0o7777,
			Uid: knownID(header.Uid), Gid: knownID(header.Gid), ModTime: header.ModTime,
		}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeGNUSparse:
			kept.Typeflag, kept.Size = tar.TypeReg, header.Size
		case tar.TypeDir, tar.TypeSymlink, tar.TypeLink:
		default:
			continue
		}
		if err := to.WriteHeader(kept); err != nil {
			return err
		}
		if _, err := io.CopyN(to, from, kept.Size); err != nil {
			return fmt.Errorf("copy %.200q: %w", header.Name, err)
		}
	}
}

// charge counts an entry against the limit, and reports whether it fits. The
// folders above it count too, since one long name can imply thousands.
func (u *unpacker) charge(header *tar.Header) bool {
	const entryBytes, parentBytes = 4096, 512
	if header.Size < 0 || header.Size > u.limit {
		return false
	}
	u.used += header.Size + entryBytes + int64(strings.Count(header.Name, "/"))*parentBytes
	return u.used <= u.limit
}

// knownID gives root the files of users that a machine does not have.
func knownID(id int) int {
	if id < 0 || id >= userns.Size {
		return 0
	}
	return id
}
