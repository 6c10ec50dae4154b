package box

import (
	_ "embed"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// GuestDir is where a sandbox finds the guest's own files.
const GuestDir = "/.pipeproof"

// unprivilegedID is the host's user and group for the sandboxes that root starts.
// It is outside the ranges that Debian and systemd give to people and services.
const unprivilegedID = 61000

// HostUser returns who a sandbox's processes are on the host: never root.
func HostUser() (uid, gid int) {
	if os.Geteuid() == 0 {
		return unprivilegedID, unprivilegedID
	}
	return os.Geteuid(), os.Getegid()
}

// Egress returns the way to a spec's proxy, or nil if it has none.
func Egress(spec sandbox.Spec) guest.Dialer {
	if spec.Egress == "" {
		return nil
	}
	return func() (guest.Conn, error) { return net.DialUnix("unix", nil, &net.UnixAddr{Name: spec.Egress}) }
}

// TrustStores are the files that distributions read certificate authorities from.
func TrustStores() []string {
	return []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"}
}

// TrustFiles are where an image gets a spec's CABundle. The last keeps it in the store when a job rebuilds that.
func TrustFiles() []string {
	return append(TrustStores(), "/usr/local/share/ca-certificates/pipeproof.crt")
}

// RootsSudo is the sudo of a job that runs as root.
//
//go:embed sudo.sh
var RootsSudo []byte

// FolderError is a back end's failure to use its folder.
func FolderError(err error) error {
	return &sandbox.UnavailableError{Cause: err.Error(), Mend: "Set PIPEPROOF_CACHE_DIR to a folder that this user can write"}
}

// Check refuses a spec whose mounts, caches or services make no sense.
func Check(spec sandbox.Spec) error {
	for _, mount := range spec.Mounts {
		if !filepath.IsAbs(mount.Source) {
			return fmt.Errorf("mount %q: the source is not an absolute path", mount.Source)
		}
		if _, err := os.Stat(mount.Source); err != nil {
			return fmt.Errorf("mount: %w", err)
		}
		if err := checkTarget(mount.Target); err != nil {
			return fmt.Errorf("mount %s: %w", mount.Source, err)
		}
	}
	for _, cache := range spec.Caches {
		if cache.Scope == "" || cache.Name == "" {
			return fmt.Errorf("the cache at %q needs a scope and a name", cache.Target)
		}
		if err := checkTarget(cache.Target); err != nil {
			return fmt.Errorf("cache %s: %w", cache.Name, err)
		}
	}
	return checkServices(spec.Services)
}

func checkTarget(target string) error {
	if !path.IsAbs(target) {
		return fmt.Errorf("the target %q is not an absolute path", target)
	}
	switch path.Clean(target) {
	case "/", "/proc", "/dev", GuestDir, path.Dir(sandbox.Home), sandbox.Home, sandbox.Temp:
		return fmt.Errorf("the target %s is the sandbox's own", target)
	}
	return nil
}
