package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// Glob lists the files in the sandbox that patterns select, as GitHub's actions
// read them: a folder stands for all that is in it, and ! takes files out again.
// It also returns the deepest folder that all the patterns start from.
func (m *Machine) Glob(ctx context.Context, patterns []string) (files []string, root string, err error) {
	var bases []string
	for _, pattern := range patterns {
		if !strings.HasPrefix(pattern, "!") {
			base := m.Path(pattern)
			if strings.ContainsAny(pattern, "*?[") {
				base, _ = doublestar.SplitPattern(base)
			}
			bases = append(bases, base)
		}
	}
	if len(bases) == 0 {
		return nil, "", nil
	}
	listing, err := m.Shell(ctx, nil, `find -H "$@" \( -type f -o -type l \) -print0 2>/dev/null || true`, bases...)
	if err != nil {
		return nil, "", err
	}
	for file := range strings.SplitSeq(listing, "\x00") {
		if file != "" && m.selected(patterns, file) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	if files, root = slices.Compact(files), commonFolder(bases); slices.Contains(files, root) {
		root = path.Dir(root)
	}
	return files, root, nil
}

func (m *Machine) selected(patterns []string, file string) (chosen bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		// Braces are ordinary characters to GitHub.
		pattern = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(m.Path(pattern))
		if doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file) {
			chosen = !negated
		}
	}
	return chosen
}

func commonFolder(paths []string) string {
	common := paths[0]
	for _, p := range paths[1:] {
		for common != "/" && p != common && !strings.HasPrefix(p, common+"/") {
			common = path.Dir(common)
		}
	}
	return common
}

// hashFiles is the SHA-256 of the SHA-256 of each selected file of the workspace.
func (m *Machine) hashFiles(ctx context.Context, patterns []string) (string, error) {
	files, _, err := m.Glob(ctx, running.Lines(strings.Join(patterns, "\n")))
	files = slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, m.workspace.Dir()+"/") })
	if err != nil || len(files) == 0 {
		return "", err
	}
	sums, err := m.Shell(ctx, strings.NewReader(strings.Join(files, "\x00")), `xargs -0 sha256sum 2>/dev/null || true`)
	all := sha256.New()
	for _, line := range running.Lines(sums) {
		digits, _, _ := strings.Cut(strings.TrimPrefix(line, `\`), " ")
		sum, _ := hex.DecodeString(digits)
		all.Write(sum)
	}
	return hex.EncodeToString(all.Sum(nil)), err
}
