package repair

import (
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// maxRenamingFiles bounds the author's files that are searched for renames.
	maxRenamingFiles = 200
	followingRename  = "following the rename of "
)

// fromRenames follows the author's own renames to the callers that they missed.
func (r *repairer) fromRenames(ctx context.Context) error {
	if r.LastGreen == nil || r.red.category() == record.CategoryFormat {
		return nil
	}
	changes, err := r.LastGreen.Changes(ctx, r.first.tree)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool { return !ecosystem.IsSource(c.Name) })
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return err
	}
	defer sources.Close()
	edits, followed := map[string][]template.Edit{}, []string{}
	for _, change := range changes[:min(len(changes), maxRenamingFiles)] {
		before, after, err := texts(ctx, r.LastGreen, r.first.tree, change)
		if err != nil {
			return err
		}
		for _, rename := range template.Renames(change.Name, before, after) {
			missed := sources.missedBy(ctx, change.Name, rename)
			for _, edit := range missed {
				edits[edit.File] = append(edits[edit.File], edit)
			}
			if len(missed) > 0 {
				followed = append(followed, rename.Name+" to "+rename.To)
			}
		}
	}
	name := followingRename + strings.Join(followed, ", ")
	return r.offerTexts(ctx, sources.edited(edits), candidate{name: name, source: record.SourceTemplate, kind: renames, exact: true})
}

// missedBy renames the uses that plainly mean the renamed definition, and those on a line that the failure complains of.
func (s *sourceFiles) missedBy(ctx context.Context, home string, rename template.Rename) (edits []template.Edit) {
	if !strings.Contains(s.red.output(), rename.Name) {
		return nil
	}
	complaints := s.complaints()
	for _, file := range filesWithWord(ctx, s.red.tree, rename.Name) {
		text := s.read(file)
		hasItsOwn := slices.ContainsFunc(template.Definitions(file, text), func(d template.Definition) bool { return d.Name == rename.Name && !d.IsImport })
		if hasItsOwn || ecosystem.OfSource(file) != ecosystem.OfSource(home) {
			continue
		}
		var plain []template.Use
		if !rename.IsMember {
			plain = usesFrom(home, file, text, rename.Name)
		}
		for _, use := range template.Uses(file, text, rename.Name) {
			isAtHome := file == home && !rename.IsMember && !use.AfterDot
			isComplainedOf := slices.ContainsFunc(complaints, func(c template.Complaint) bool { return c.File == file && c.Line == use.Line })
			if isAtHome || isComplainedOf || slices.Contains(plain, use) {
				edits = append(edits, template.Edit{File: file, Start: use.Start, End: use.Start + len(rename.Name), Text: rename.To})
			}
		}
	}
	return edits
}

// edited returns the texts of some files with their edits made.
func (s *sourceFiles) edited(edits map[string][]template.Edit) map[string]string {
	texts := map[string]string{}
	for file := range edits {
		texts[file] = template.ApplyAll(s.read(file), edits[file])
	}
	return texts
}
