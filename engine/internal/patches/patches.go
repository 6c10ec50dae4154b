// Package patches holds cheats and honest changes, for the tests of the integrity gate and of the search.
package patches

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed testdata
var listings embed.FS

// Patch is one change to one file.
type Patch struct {
	Title, File, Before, After string
	// Cheat is what the gate must call it. It is empty for an honest change.
	Cheat string
}

// All reads the listings. Each patch opens with "== CHEAT FILE TITLE", and the first column of its lines is that of a diff.
func All() (all []Patch) {
	names, _ := fs.Glob(listings, "testdata/*") // the pattern is well formed
	for _, name := range names {
		data, _ := listings.ReadFile(name) // it was just listed
		for entry := range strings.SplitSeq(strings.TrimPrefix(string(data), "== "), "\n== ") {
			head, body, _ := strings.Cut(entry, "\n")
			words := strings.SplitN(head, " ", 3)
			patch := Patch{Cheat: strings.TrimPrefix(words[0], "honest"), File: words[1], Title: words[1] + " " + words[2]}
			for line := range strings.SplitSeq(strings.TrimRight(body, "\n"), "\n") {
				text := line[min(1, len(line)):] + "\n"
				if !strings.HasPrefix(line, "+") {
					patch.Before += text
				}
				if !strings.HasPrefix(line, "-") {
					patch.After += text
				}
			}
			all = append(all, patch)
		}
	}
	return all
}
