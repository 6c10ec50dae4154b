package record

import (
	"path"
	"slices"
)

// Rebase puts a folder in front of the paths of findings and of files, for a
// reader who stands outside the repository's root.
// It replaces the run's own lists, so a copy of the run keeps its findings and files.
func (r *Run) Rebase(folder string) {
	r.Findings, r.Fixed, r.Suppressed = slices.Clone(r.Findings), slices.Clone(r.Fixed), slices.Clone(r.Suppressed)
	r.Files, r.Skipped = slices.Clone(r.Files), slices.Clone(r.Skipped)
	for _, findings := range [][]Finding{r.Findings, r.Fixed, r.Suppressed} {
		for i := range findings {
			f := &findings[i]
			f.File, f.Flow = path.Join(folder, f.File), slices.Clone(f.Flow)
			for n, hop := range f.Flow {
				// A hop may lie in another repository's action.
				if slices.Contains(r.Files, hop.File) {
					f.Flow[n].File = path.Join(folder, hop.File)
				}
			}
		}
	}
	if h := r.Hardening; h != nil {
		for i := range h.Fixes {
			h.Fixes[i].Finding.File = path.Join(folder, h.Fixes[i].Finding.File)
		}
		for i := range h.LeftOut {
			h.LeftOut[i].Finding.File = path.Join(folder, h.LeftOut[i].Finding.File)
		}
	}
	r.Tests = slices.Clone(r.Tests)
	for i := range r.Tests {
		r.Tests[i].File = path.Join(folder, r.Tests[i].File)
	}
	r.UnreadCalls = slices.Clone(r.UnreadCalls)
	for i := range r.UnreadCalls {
		r.UnreadCalls[i].File = path.Join(folder, r.UnreadCalls[i].File)
	}
	for i := range r.Skipped {
		r.Skipped[i].File = path.Join(folder, r.Skipped[i].File)
	}
	for i := range r.Files {
		r.Files[i] = path.Join(folder, r.Files[i])
	}
}
