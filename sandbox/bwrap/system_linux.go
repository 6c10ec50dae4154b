package bwrap

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

// systemPaths are the host's files that every sandbox sees. /etc is listed part
// by part, since it also holds credentials and registry settings.
var systemPaths = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /libx32 /sys/devices/system/cpu
	/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d
	/etc/os-release /etc/debian_version /etc/lsb-release /etc/redhat-release
	/etc/protocols /etc/services /etc/mime.types /etc/magic /etc/shells /etc/terminfo /etc/locale.alias
	/etc/fonts /etc/chromium.d /etc/crypto-policies /etc/ssl/openssl.cnf /etc/ssl/certs/java
	/etc/java /etc/java-* /etc/maven/m2.conf /etc/maven/logging /etc/python3 /etc/python3.*
	/var/lib/dpkg/status
`)

// hiddenPaths are where package managers keep settings under /usr.
var hiddenPaths = strings.Fields(`
	/usr/etc /usr/local/etc /usr/pip.conf /usr/local/pip.conf
	/usr/lib/node_modules/npm/npmrc /usr/local/lib/node_modules/npm/npmrc
`)

const (
	runnerAccount = "runner:x:" + runnerID + ":" + runnerID + ":runner:" + sandbox.Home + ":/bin/bash\n"
	runnerGroup   = "runner:x:" + runnerID + ":\n"
	processorsDir = "/sys/devices/system/cpu"
)

// hostsFile gives loopback the sandbox's own names, and those of its services.
func hostsFile(services []string) string {
	return "127.0.0.1 " + strings.Join(append([]string{"localhost", hostname}, services...), " ") + "\n::1 localhost ip6-localhost ip6-loopback\n"
}

var generatedFiles = map[string]string{
	"/etc/passwd":        "root:x:0:0:root:/root:/bin/bash\n" + runnerAccount + "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
	"/etc/group":         "root:x:0:\n" + runnerGroup + "nogroup:x:65534:\n",
	"/etc/hostname":      hostname + "\n",
	"/etc/host.conf":     "multi on\n",
	"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nservices: files\nprotocols: files\n",
	"/etc/resolv.conf":   "",
	"/etc/timezone":      "Etc/UTC\n",
	"/etc/machine-id":    strings.Repeat("1", 32) + "\n",
}

var generatedLinks = map[string]string{
	"/etc/localtime": "/usr/share/zoneinfo/Etc/UTC",
	"/etc/mtab":      "/proc/self/mounts",
	"/var/tmp":       sandbox.Temp,
}

type systemPath struct{ name, resolved string }

// hostSystem finds the system paths that this host has.
var hostSystem = sync.OnceValue(func() (found []systemPath) {
	for _, pattern := range systemPaths {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, name := range matches {
			if resolved, err := filepath.EvalSymlinks(name); err == nil {
				found = append(found, systemPath{name, resolved})
			}
		}
	}
	return found
})

// addSystem fills the empty root with a system that has nothing of the host's own.
func (r root) addSystem(caBundle []byte, services []string) error {
	errs := []error{os.Mkdir(filepath.Join(r.dir, "proc"), 0o755), os.Mkdir(filepath.Join(r.dir, "dev"), 0o755)}
	for name, content := range generatedFiles {
		errs = append(errs, r.write(name, []byte(content)))
	}
	for name, target := range generatedLinks {
		errs = append(errs, r.link(name, target))
	}
	errs = append(errs, r.addTrust(caBundle), r.write("/etc/hosts", []byte(hostsFile(services))))
	for _, path := range hostSystem() {
		linksIntoUsr := path.resolved != path.name && strings.HasPrefix(path.resolved, "/usr/")
		if linksIntoUsr {
			errs = append(errs, r.link(path.name, path.resolved))
		} else if err := r.bind(path.name, path.name, readOnly); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err) // a path that the host has removed since is left out
		}
	}
	errs = append(errs, r.hideSettings())
	return errors.Join(errs...)
}

func (r root) addTrust(caBundle []byte) error {
	stores := box.TrustStores()
	for _, store := range stores {
		if len(caBundle) == 0 {
			caBundle, _ = os.ReadFile(store)
		}
	}
	errs := []error{r.write(stores[0], caBundle)}
	for _, store := range stores[1:] {
		errs = append(errs, r.link(store, stores[0]))
	}
	return errors.Join(errs...)
}

func (r root) hideSettings() error {
	emptyDir, emptyFile := filepath.Join(r.dir, "var/empty"), filepath.Join(r.dir, "etc/resolv.conf")
	errs := []error{os.MkdirAll(emptyDir, 0o755)}
	for _, name := range hiddenPaths {
		// A link leads to a file that the sandbox does not have.
		if info, err := os.Lstat(name); err == nil && info.IsDir() {
			errs = append(errs, r.bind(emptyDir, name, readOnly))
		} else if err == nil && info.Mode().IsRegular() {
			errs = append(errs, r.bind(emptyFile, name, readOnly))
		}
	}
	return errors.Join(errs...)
}

func (r root) write(name string, content []byte) error {
	name = filepath.Join(r.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, content, 0o644))
}

func (r root) link(name, target string) error {
	name = filepath.Join(r.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.Symlink(target, name))
}
