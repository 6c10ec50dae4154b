package toolchain

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
)

// hostTool is the host's default version of a tool. Its Root is empty when there is none.
type hostTool struct {
	Toolchain
	// folders must be mounted for it and its siblings to run.
	folders []string
	// siblings are the other versions that the same version manager holds.
	siblings func() []Toolchain
}

// managerFolders hold nothing but versions of one tool: pyenv's, nvm's, rustup's and the system's JDKs.
var managerFolders = []string{"versions", "node", "toolchains", "jvm"}

func findOnHost(tool Tool) hostTool {
	if !slices.Contains(preinstalled, tool) {
		return hostTool{}
	}
	root := hostRoot(recipes[tool])
	chain, ok := inspect(tool, root)
	if !ok {
		return hostTool{}
	}
	found := hostTool{Toolchain: chain, folders: []string{root}, siblings: func() []Toolchain { return nil }}
	switch parent := filepath.Dir(root); {
	case slices.Contains(managerFolders, filepath.Base(parent)):
		found.folders = []string{parent}
		found.siblings = sync.OnceValue(func() []Toolchain { return inspectAll(tool, parent) })
	case recipes[tool].sharedPrefix:
		found.folders, found.amongOthers = programFolders(root), true
	}
	return found
}

func hostRoot(r recipe) string {
	program, err := exec.LookPath(r.program)
	if err != nil {
		return ""
	}
	if r.askRoot != nil {
		return ask(program, r.askRoot...)
	}
	if program, err = filepath.EvalSymlinks(program); err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(program))
}

func inspectAll(tool Tool, parent string) []Toolchain {
	var chains []Toolchain
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() {
			if chain, ok := inspect(tool, filepath.Join(parent, entry.Name())); ok {
				chains = append(chains, chain)
			}
		}
	}
	return chains
}

func inspect(tool Tool, root string) (Toolchain, bool) {
	if !filepath.IsAbs(root) {
		return Toolchain{}, false
	}
	r := recipes[tool]
	var output string
	if r.recordedVersion != nil {
		output = r.recordedVersion(root)
	}
	if output == "" {
		output = ask(filepath.Join(root, "bin", r.program), r.versionFlag)
	}
	chain := Toolchain{Tool: tool, Version: parseVersion(output), Root: root}
	for _, channel := range r.channels {
		if strings.Contains(output, "-"+channel) {
			chain.channel = channel
		}
	}
	return chain, chain.Version != nil
}

// ask runs a host program in the root folder, where no repository's
// .python-version or rust-toolchain file can choose what runs.
func ask(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// programFolders are the parts of a prefix that hold programs, never settings or data.
func programFolders(prefix string) []string {
	var folders []string
	for _, name := range []string{"bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"} {
		folders = append(folders, filepath.Join(prefix, name))
	}
	return folders
}

// mountsOf shows each path where it is on the host, leaving out what is missing,
// what every sandbox sees and what another of the paths holds.
func (s *Store) mountsOf(paths []string) []sandbox.Mount {
	slices.Sort(paths)
	var mounts []sandbox.Mount
	shown := []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"}
	for _, path := range paths {
		inside := func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }
		if _, err := os.Stat(path); err == nil && !slices.ContainsFunc(shown, inside) {
			mounts, shown = append(mounts, sandbox.Mount{Source: path, Target: path}), append(shown, path)
		}
	}
	if s.portable {
		mounts = append(mounts, s.mountsInUsr()...)
	}
	return mounts
}
