package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox"
)

// UserPath returns this process's PATH as it should be inside a sandbox, and the
// mounts, toolchains included, that make the programs on it work there.
func (s *Store) UserPath() (path []string, mounts []sandbox.Mount) {
	home, _ := os.UserHomeDir()
	var folders, realBins []string
	for _, found := range s.hostTools() {
		folders = append(folders, found.folders...)
		if found.Root != "/usr" {
			realBins = append(realBins, filepath.Join(found.Root, "bin"))
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		dir = filepath.Clean(dir)
		if !filepath.IsAbs(dir) || dir == "/" || strings.HasPrefix(home+"/", dir+"/") {
			continue
		}
		// A version manager's shims need its settings, so what they choose goes first.
		_, err := os.Stat(filepath.Join(dir, "rustup"))
		if isShims := filepath.Base(dir) == "shims"; isShims || err == nil {
			if path = append(path, realBins...); isShims {
				continue
			}
		}
		path = append(path, dir)
		folders = append(folders, neededBy(dir)...)
	}
	path = append(path, realBins...)
	var unique []string
	for _, dir := range path {
		if !slices.Contains(unique, dir) {
			unique = append(unique, dir)
		}
	}
	return unique, append(s.Mounts()[:1], s.mountsOf(folders)...)
}

// neededBy lists what the programs in a PATH folder load, following their links.
func neededBy(dir string) []string {
	needed := append(packageOf(dir), dir)
	if strings.HasPrefix(dir, "/usr/") && !strings.HasPrefix(dir, "/usr/local/") || dir == "/bin" || dir == "/sbin" {
		return needed
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		link := filepath.Join(dir, entry.Name())
		for range 8 {
			target, err := os.Readlink(link)
			if err != nil {
				break
			}
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(link), target)
			}
			if info, err := os.Stat(target); err != nil || info.IsDir() {
				break
			}
			needed, link = append(append(needed, packageOf(filepath.Dir(target))...), target), target
		}
	}
	return needed
}

// packageOf returns the installation that a folder of programs belongs to.
func packageOf(dir string) []string {
	if before, _, found := strings.Cut(dir+"/", "/node_modules/"); found {
		return []string{before + "/node_modules"}
	}
	if filepath.Base(dir) != "bin" {
		return nil
	}
	prefix := filepath.Dir(dir)
	folders := programFolders(prefix)
	// A virtual environment borrows its interpreter from another prefix.
	if python, err := filepath.EvalSymlinks(filepath.Join(dir, "python")); err == nil {
		folders = append(folders, programFolders(filepath.Dir(filepath.Dir(python)))...)
	}
	return folders
}
