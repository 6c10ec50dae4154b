package docker

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

// guestName is a static Linux build of the guest, beside this program or on PATH.
const guestName = "pipeproof-guest"

var engineArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// installGuest fills dir with a guest that runs in any image, and returns the
// command that starts it once dir is mounted. On Linux that is this program
// with its own loader and libraries, since the image's may be older or musl's.
func installGuest(dir, architecture string) ([]string, error) {
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return nil, err
	}
	kept, command := filepath.Join(dir, "guest"), []string{path.Join(box.GuestDir, "guest")}
	arch, known := engineArch[architecture]
	otherProcessor := known && arch != runtime.GOARCH
	if runtime.GOOS != "linux" || otherProcessor {
		program, err := separateGuest()
		if err != nil {
			return nil, err
		}
		return command, box.KeepProgram(program, kept)
	}
	if err := box.KeepProgram(box.ThisProgram, kept); err != nil {
		return nil, err
	}
	loader, err := loaderOf(kept)
	if err != nil || loader == "" {
		return command, err
	}
	err = errors.Join(box.KeepProgram(loader, filepath.Join(dir, "loader")), keepLibraries(dir))
	return append([]string{path.Join(box.GuestDir, "loader"), "--library-path", box.GuestDir}, command...), err
}

func separateGuest() (string, error) {
	self, _ := os.Executable()
	for _, dir := range append([]string{filepath.Dir(self)}, filepath.SplitList(os.Getenv("PATH"))...) {
		program := filepath.Join(dir, guestName)
		if _, err := os.Stat(program); err == nil && filepath.IsAbs(dir) {
			return program, nil
		}
	}
	return "", &sandbox.UnavailableError{Cause: "containers need the Linux program " + guestName, Mend: "Run `make guest`, and keep the result beside pipeproof"}
}

// loaderOf returns a program's dynamic loader, or nothing for a static one.
func loaderOf(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}

// keepLibraries keeps each library that this process has loaded, under the name that the loader asks for.
func keepLibraries(dir string) error {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		if len(fields) < 6 || !strings.Contains(fields[5], ".so") {
			continue
		}
		if name := sharedName(fields[5]); name != "" && !kept[name] {
			kept[name] = true
			if err := box.KeepProgram(fields[5], filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func sharedName(library string) string {
	file, err := elf.Open(library)
	if err != nil {
		return ""
	}
	defer file.Close()
	if names, _ := file.DynString(elf.DT_SONAME); len(names) > 0 {
		return filepath.Base(names[0])
	}
	return ""
}
