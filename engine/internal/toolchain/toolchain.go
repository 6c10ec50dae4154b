// Package toolchain finds the version of a language's tools that a job asks for:
// among those installed, else on conda-forge, else the host's own with the
// mismatch stated.
package toolchain

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/sandbox"
)

// Tool is a program, with all that it needs, that comes in versions.
type Tool string

// Toolchain is one installed version of a tool.
type Toolchain struct {
	Tool    Tool
	Version *semver.Version
	// Root is its folder inside a sandbox. The programs are in Root/bin.
	Root string
	// Mismatch says how it differs from what was asked for, and Near whether
	// only the patch number does.
	Mismatch string
	Near     bool

	// channel marks a build that is not the ordinary release, such as "nightly".
	channel string
	// amongOthers says that Root holds other programs too, as /usr does.
	amongOthers bool
	// built is when conda-forge made a version that it offers.
	built time.Time
}

// Label is its version, marked where the build is not the ordinary one.
func (t Toolchain) Label() string { return t.Version.String() + t.channel }

// Folder holds the whole toolchain and nothing else, so that a copy of it works too.
// It is empty where there is no such folder.
func (t Toolchain) Folder() string {
	switch {
	case !recipes[t.Tool].movable || t.amongOthers:
		return ""
	case strings.HasPrefix(t.Root, installedRoot+"/"):
		return path.Join(installedRoot, string(t.Tool), t.Label())
	}
	return t.Root
}

// Store finds and installs toolchains. It is safe for concurrent use.
type Store struct {
	dir, toolCache string
	host           map[Tool]func() hostTool
	// portable says that the store's sandboxes do not see the host's /usr.
	portable bool

	// mu is held while installing, so that two jobs do not fetch one version twice.
	mu      sync.Mutex
	offered map[Tool][]Toolchain
}

// NewStore keeps what it installs in dir. toolCache, which may be empty, is laid
// out like RUNNER_TOOL_CACHE.
func NewStore(dir, toolCache string) (*Store, error) {
	if err := os.MkdirAll(filepath.Join(dir, "installed"), 0o755); err != nil {
		return nil, err
	}
	if toolCache != "" {
		if _, err := os.Stat(toolCache); err != nil {
			return nil, fmt.Errorf("the tool cache: %w", err)
		}
	}
	store := &Store{dir: dir, toolCache: toolCache, host: map[Tool]func() hostTool{}, offered: map[Tool][]Toolchain{}}
	for tool := range recipes {
		store.host[tool] = sync.OnceValue(func() hostTool { return findOnHost(tool) })
	}
	return store, nil
}

// Mounts are the folders that hold every toolchain, also those installed later.
func (s *Store) Mounts() []sandbox.Mount {
	mounts := []sandbox.Mount{{Source: filepath.Join(s.dir, "installed"), Target: installedRoot}}
	folders := []string{s.toolCache}
	for _, found := range s.hostTools() {
		folders = append(folders, found.folders...)
	}
	return append(mounts, s.mountsOf(folders)...)
}

// Host returns the host's own toolchains, which stand in for those that
// GitHub's runners come with.
func (s *Store) Host() []Toolchain {
	var chains []Toolchain
	for _, found := range s.hostTools() {
		chains = append(chains, found.Toolchain)
	}
	return chains
}

func (s *Store) hostTools() []hostTool {
	found := make([]hostTool, len(preinstalled))
	group, _ := safely.NewGroup(context.Background(), len(preinstalled))
	for i, tool := range preinstalled {
		group.Go(func() error {
			found[i] = s.host[tool]()
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		panic(err) // only a panic fails the group, and the run that asked catches it
	}
	return slices.DeleteFunc(found, func(h hostTool) bool { return h.Root == "" })
}

// Find returns the best toolchain for a version as a set-up action takes it. It
// fails only when the tool is not to be had in any version.
func (s *Store) Find(ctx context.Context, tool Tool, version string) (Toolchain, error) {
	if _, known := recipes[tool]; !known {
		return Toolchain{}, fmt.Errorf("%q is not a known toolchain", tool)
	}
	want := parseRequest(tool, version)
	chain, err := s.find(ctx, tool, want)
	if err == nil || ctx.Err() != nil {
		return chain, err
	}
	cause := err
	if near, ok := want.nearest(); ok {
		chain, err = s.find(ctx, tool, near)
		chain.Near = err == nil && want.variant == ""
	}
	if err != nil {
		chain = s.host[tool]().Toolchain
	}
	if wider, ok := want.sameMajor(); chain.Root == "" && ok {
		chain, _ = s.find(ctx, tool, wider) // the first cause is the one to report
	}
	if chain.Root == "" {
		return Toolchain{}, fmt.Errorf("%s %s is not installed, and %w", tool, version, cause)
	}
	chain.Mismatch = fmt.Sprintf("%s %s ran in place of %s, as %v", tool, chain.Version, version, cause)
	return chain, nil
}

func (s *Store) find(ctx context.Context, tool Tool, want request) (found Toolchain, err error) {
	defer func() { s.markUsed(found) }()
	// What is installed settles a fixed version, but "latest" has to be looked up.
	if !want.floating {
		if chain, ok := want.best(s.installed(tool)); ok {
			return chain, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offered, err := s.onCondaForge(ctx, tool)
	chain, ok := want.best(append(s.installed(tool), offered...))
	switch {
	case ok && chain.Root != "":
		return chain, nil
	case ok:
		installed, err := s.install(ctx, chain)
		if older, ok := want.best(s.installed(tool)); err != nil && ok {
			return older, nil
		}
		return installed, err
	case err != nil:
		return Toolchain{}, err
	default:
		return Toolchain{}, errNotOffered
	}
}

// installed lists the tool cache's versions, then ours, then the host's.
func (s *Store) installed(tool Tool) []Toolchain {
	var chains []Toolchain
	if s.toolCache != "" {
		arch := map[string]string{"amd64": "x64"}[runtime.GOARCH]
		if arch == "" {
			arch = runtime.GOARCH
		}
		// GitHub's runner writes the marker once a version is whole.
		markers, _ := filepath.Glob(filepath.Join(s.toolCache, recipes[tool].cacheName, "*", arch+".complete"))
		for _, marker := range markers {
			dir := filepath.Dir(marker)
			if version := parseVersion(filepath.Base(dir)); version != nil {
				chains = append(chains, Toolchain{Tool: tool, Version: version, Root: path.Join(dir, arch)})
			}
		}
	}
	chains = append(chains, s.fromCondaForge(tool)...)
	if host := s.host[tool](); host.Root != "" {
		chains = append(append(chains, host.Toolchain), host.siblings()...)
	}
	return chains
}
