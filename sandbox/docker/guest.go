package docker

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

// guestName is a static Linux build of the guest, beside this program or on PATH.
const guestName = "pipeproof-guest"

var engineArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// installGuest fills dir with the guest, and returns the command that starts it once dir is mounted.
func installGuest(dir, architecture string) ([]string, error) {
	arch, known := engineArch[architecture]
	otherProcessor := known && arch != runtime.GOARCH
	if runtime.GOOS == "linux" && !otherProcessor {
		return box.InstallGuest(dir)
	}
	program, err := separateGuest()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return nil, err
	}
	return []string{path.Join(box.GuestDir, "guest")}, box.KeepProgram(program, filepath.Join(dir, "guest"))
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
