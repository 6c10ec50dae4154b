package box

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// InstallGuest fills dir with a guest that runs in any image, and returns the
// command that starts it once dir is mounted at [GuestDir]. It is this program
// with its own loader and libraries, since the image's may be older or musl's.
func InstallGuest(dir string) ([]string, error) {
	kept, command := filepath.Join(dir, "guest"), []string{path.Join(GuestDir, "guest")}
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return nil, err
	}
	if err := KeepProgram(ThisProgram, kept); err != nil {
		return nil, err
	}
	loader, err := loaderOf(kept)
	if err != nil || loader == "" {
		return command, err
	}
	err = errors.Join(KeepProgram(loader, filepath.Join(dir, "loader")), keepLibraries(dir))
	return append([]string{path.Join(GuestDir, "loader"), "--library-path", GuestDir}, command...), err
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
			if err := KeepProgram(fields[5], filepath.Join(dir, name)); err != nil {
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
