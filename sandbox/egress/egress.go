// Package egress is the only way out of a sandbox: an HTTP and HTTPS proxy that
// records reads, replays them, and can make a chosen one fail. It is the
// binary's own and promises no stable API.
//
// A [Proxy] belongs to the process, a [Recording] to one run, and a [Session] to
// one sandbox.
package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
)

// HostLoopback is the name by which a sandbox asks for a server on the host's
// loopback, since its own bypasses the proxy. The allowlist must name that
// server's port, as in 127.0.0.1:8080.
const HostLoopback = "host.pipeproof.internal"

const defaultCacheBytes = 10 << 30

// Options configure a [Proxy].
type Options struct {
	// Dir holds the certificate authority, recordings and shared downloads.
	// Processes may share it.
	Dir string
	// Allow lists what jobs may read from: a host, a host:port, *.domain, the word
	// "registries" for this machine's package registries, "github", or "downloads" for
	// the makers' own. Empty means all three words.
	Allow []string
	// CacheBytes caps the downloads that runs share. Zero takes the default.
	CacheBytes int64
}

// Proxy holds what every run shares.
type Proxy struct {
	authority *authority
	allowlist *allowlist
	upstream  *upstream
	shared    *sharedFiles
	scratch   *disk.Scratch
	// socketDir is the scratch folder, by a name short enough for a socket's address.
	socketDir string
	dirHandle *os.File
	lastID    atomic.Int64

	life       context.Context
	end        context.CancelFunc
	recordings sync.Map
	intercepts sync.Map
}

// New prepares a proxy, and sweeps up what crashed processes left in its folder.
func New(opts Options) (*Proxy, error) {
	if opts.Dir == "" {
		return nil, errors.New("the egress proxy needs a folder")
	}
	p := &Proxy{}
	p.life, p.end = context.WithCancel(context.Background())
	if err := p.open(opts); err != nil {
		p.end()
		return nil, fmt.Errorf("egress: %w", err)
	}
	return p, nil
}

func (p *Proxy) open(opts Options) error {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	p.allowlist, err = newAllowlist(p.life, opts.Allow, filepath.Join(dir, "registries"))
	if err != nil {
		return err
	}
	p.upstream = newUpstream(p.allowlist.settings.CAFiles)
	p.allowlist.read = p.upstream.read
	p.shared = &sharedFiles{dir: filepath.Join(dir, "downloads"), limit: cmp.Or(opts.CacheBytes, defaultCacheBytes)}
	if err := os.MkdirAll(p.shared.dir, 0o700); err != nil {
		return err
	}
	p.authority, err = loadAuthority(filepath.Join(dir, "authority.pem"))
	if err != nil {
		return err
	}
	p.scratch, err = disk.NewScratch(filepath.Join(dir, "recordings"), nil)
	if err != nil {
		return err
	}
	const longestSocketDir = 85
	p.socketDir = p.scratch.Dir
	if len(p.socketDir) > longestSocketDir && runtime.GOOS == "linux" {
		p.dirHandle, err = os.Open(p.scratch.Dir)
		if err != nil {
			return errors.Join(err, p.scratch.Close())
		}
		p.socketDir = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), p.dirHandle.Fd())
	}
	return nil
}

func (p *Proxy) newName() string { return strconv.FormatInt(p.lastID.Add(1), 10) }

// CABundle is the only certificate that a sandbox should trust, in PEM. It
// stays the same for as long as the proxy's folder does.
func (p *Proxy) CABundle() []byte { return p.authority.pem }

// Registry is a package registry of this machine.
type Registry struct {
	// Kind is the family of package managers that it serves.
	Kind string
	URL  string
	// Probe is a small page of it, for trying whether it answers.
	Probe string
}

// Registries finds every registry that the allowlist's word "registries" stands
// for. It may have to run the package managers, which takes seconds.
func (p *Proxy) Registries() []Registry {
	var list []Registry
	for _, r := range p.allowlist.registries() {
		list = append(list, Registry{Kind: string(r.Kind), URL: r.URL.String(), Probe: cmp.Or(r.DownloadsPage(), r.URL).String()})
	}
	return list
}

// Close ends every recording that is left.
func (p *Proxy) Close() error {
	p.end()
	var errs []error
	for recording := range p.recordings.Range {
		errs = append(errs, recording.(*Recording).Close())
	}
	for session := range p.intercepts.Range {
		errs = append(errs, session.(*Session).Close())
	}
	p.upstream.close()
	p.dirHandle.Close()
	return errors.Join(append(errs, p.scratch.Close())...)
}
