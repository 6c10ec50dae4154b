package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// installedRoot is where sandboxes see what the store installed. Packages are
// told this prefix, so the paths that they hold are right there.
const installedRoot = "/opt/pipeproof/tools"

var (
	errNoMicromamba = errors.New("micromamba, which would fetch it from conda-forge, is not on PATH")
	errNotOffered   = errors.New("conda-forge has no such version")
)

// onCondaForge lists the releases that could be installed. Their Root is empty.
func (s *Store) onCondaForge(ctx context.Context, tool Tool) ([]Toolchain, error) {
	if _, asked := s.offered[tool]; !asked {
		out, err := s.micromamba(ctx, "search", "--json", recipes[tool].condaName)
		if err != nil {
			return nil, err
		}
		var reply struct {
			Result struct {
				Pkgs []struct {
					Version, Build string
					Timestamp      int64
				}
			}
		}
		if err := json.Unmarshal(out, &reply); err != nil {
			return nil, fmt.Errorf("micromamba's list of versions could not be read: %w", err)
		}
		for _, pkg := range reply.Result.Pkgs {
			if version := parseVersion(pkg.Version); version != nil && released().MatchString(pkg.Version) {
				s.offered[tool] = append(s.offered[tool], Toolchain{Tool: tool, Version: version, channel: channelOf(tool, pkg.Build), built: time.Unix(pkg.Timestamp, 0)})
			}
		}
	}
	return s.offered[tool], nil
}

// channelOf reads a package's build string or an installed folder's name.
func channelOf(tool Tool, name string) string {
	if channel := recipes[tool].condaChannel; strings.HasSuffix(name, channel) {
		return channel
	}
	return ""
}

// fromCondaForge lists what install has finished.
func (s *Store) fromCondaForge(tool Tool) []Toolchain {
	var chains []Toolchain
	entries, _ := os.ReadDir(filepath.Join(s.dir, "installed", string(tool)))
	for _, entry := range entries {
		if version := parseVersion(entry.Name()); version != nil {
			chains = append(chains, s.installedAt(Toolchain{Tool: tool, Version: version, channel: channelOf(tool, entry.Name())}))
		}
	}
	return chains
}

func (s *Store) installedAt(chain Toolchain) Toolchain {
	root := path.Join(string(chain.Tool), chain.Label())
	inner := path.Join(root, recipes[chain.Tool].condaRoot)
	if _, err := os.Stat(filepath.Join(s.dir, "installed", inner, "bin")); err == nil {
		root = inner
	}
	chain.Root = path.Join(installedRoot, root)
	return chain
}

// install builds a version aside and moves it into place, so that neither a
// crash nor another process ever sees half of one.
func (s *Store) install(ctx context.Context, chain Toolchain) (Toolchain, error) {
	staging, err := os.MkdirTemp(s.dir, "staging-")
	if err != nil {
		return Toolchain{}, err
	}
	defer os.RemoveAll(staging)
	built, name := filepath.Join(staging, "env"), path.Join(string(chain.Tool), chain.Label())
	args := []string{"create", "--quiet", "--yes", "--prefix", built, "--relocate-prefix", path.Join(installedRoot, name)}
	if _, err := s.micromamba(ctx, append(args, condaSpecs(chain)...)...); err != nil {
		return Toolchain{}, err
	}
	final := filepath.Join(s.dir, "installed", name)
	if err := os.MkdirAll(filepath.Dir(final), 0o755); err != nil {
		return Toolchain{}, err
	}
	if err := os.Rename(built, final); err != nil && !errors.Is(err, os.ErrExist) {
		return Toolchain{}, err
	}
	s.evict(time.Now())
	return s.installedAt(chain), nil
}

const (
	// maxInstalled versions come to about 10 GB.
	maxInstalled = 30
	// inUseFor outlasts any sandbox that may still be running a toolchain, in any process.
	inUseFor = 12 * time.Hour
)

// markUsed keeps a toolchain from being evicted.
func (s *Store) markUsed(chain Toolchain) {
	if strings.HasPrefix(chain.Root, installedRoot) {
		now := time.Now()
		_ = os.Chtimes(filepath.Join(s.dir, "installed", string(chain.Tool), chain.Label()), now, now) // at worst it is fetched again
	}
}

// evict removes the versions used longest ago beyond the cap, and the packages that old installs were made from.
func (s *Store) evict(now time.Time) {
	idle := func(name string) time.Duration {
		if info, err := os.Stat(name); err == nil {
			return now.Sub(info.ModTime())
		}
		return 0
	}
	installed, _ := filepath.Glob(filepath.Join(s.dir, "installed", "*", "*"))
	slices.SortFunc(installed, func(a, b string) int { return cmp.Compare(idle(a), idle(b)) })
	leftovers, _ := filepath.Glob(filepath.Join(s.dir, "staging-*"))
	for _, name := range slices.Concat(installed[min(len(installed), maxInstalled):], leftovers, []string{filepath.Join(s.dir, "mamba")}) {
		if idle(name) > inUseFor {
			_ = os.RemoveAll(name) // tried again after the next install
		}
	}
}

func condaSpecs(chain Toolchain) []string {
	r, version := recipes[chain.Tool], chain.Version.Original()
	spec := r.condaName + "=" + version
	if chain.channel != "" {
		spec += "=*" + chain.channel
	}
	if r.condaArgs == nil {
		return []string{spec}
	}
	return append([]string{spec}, r.condaArgs(version)...)
}

// mambaNeeds matches the variables that micromamba gets. Packages run scripts as they are installed, so it gets no key or token.
var mambaNeeds = lazy.Regexp(`^(?i:PATH|HOME|TMPDIR|\w+_PROXY|SSL_CERT_\w+|\w+_CA_BUNDLE|CONDA\w*|MAMBA\w*)=`)

func (s *Store) micromamba(ctx context.Context, verb ...string) ([]byte, error) {
	program, err := exec.LookPath("micromamba")
	if err != nil {
		return nil, errNoMicromamba
	}
	cmd := exec.CommandContext(ctx, program, append(verb, "--override-channels", "--channel", "conda-forge")...)
	cmd.Dir = s.dir
	// A root of its own keeps these packages out of the user's environments.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return !mambaNeeds().MatchString(variable) }),
		"MAMBA_ROOT_PREFIX="+filepath.Join(s.dir, "mamba"), "MAMBA_REGISTER_ENVS=false")
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		message := strings.Join(strings.Fields(string(failed.Stderr)), " ")
		return nil, fmt.Errorf("micromamba %s failed: %.300s", verb[0], message)
	}
	return out, err
}
