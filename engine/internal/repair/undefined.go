package repair

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
)

// maxUsers bounds the files that are parsed for one name.
const maxUsers = 200

// undefinedName refuses a patch that takes away a definition which is still used. A job
// that never runs that use stays green. The repository's own tools know their languages better.
func undefinedName(ctx context.Context, k kind, from, to *worktree.Tree) (refusal string, err error) {
	if k != editsCode && k != mendsBuild && k != reverts {
		return "", nil
	}
	changes, err := from.Changes(ctx, to)
	if err != nil {
		return "", err
	}
	for _, change := range changes {
		before, after, err := texts(ctx, from, to, change)
		if err != nil {
			return "", err
		}
		for _, lost := range template.Lost(change.Name, before, after) {
			if user := usedIn(ctx, to, change.Name, after, lost); user != "" {
				return fmt.Sprintf("it leaves %s undefined in %s", lost.Name, user), nil
			}
		}
	}
	return "", nil
}

// usedIn returns a file that still needs a definition which its home has lost, or "".
func usedIn(ctx context.Context, tree *worktree.Tree, home, homeText string, lost template.Definition) string {
	if lost.IsMember {
		if slices.ContainsFunc(template.Uses(home, homeText, lost.Name), func(use template.Use) bool { return use.Of == "self" || use.Of == "this" }) {
			return home
		}
		return ""
	}
	// A compiler finds these by itself, and in its languages the name may have moved to another file of the package.
	if language := ecosystem.OfSource(home); language != ecosystem.Python && language != ecosystem.Node {
		return ""
	}
	if slices.ContainsFunc(template.Uses(home, homeText, lost.Name), func(use template.Use) bool { return !use.AfterDot }) {
		return home
	}
	if lost.IsLocal || lost.IsImport {
		return ""
	}
	for _, file := range filesWithWord(ctx, tree, lost.Name) {
		text, _ := tree.Read(ctx, file) // one that cannot be read uses nothing
		if file != home && len(usesFrom(home, file, text, lost.Name)) > 0 {
			return file
		}
	}
	return ""
}

func filesWithWord(ctx context.Context, tree *worktree.Tree, word string) []string {
	files := slices.DeleteFunc(grep(ctx, tree, "-wF", word), func(file string) bool { return !ecosystem.IsSource(file) || ecosystem.IsVendored(file) })
	return files[:min(len(files), maxUsers)]
}

// usesFrom lists the places where a file plainly means the name that home defines:
// all of them if it imports the name from there, and else those that follow the module's name.
func usesFrom(home, file, text, name string) []template.Use {
	module := stem(home)
	if language := ecosystem.OfSource(home); language == ecosystem.Go || language.Language.IndexFiles.Has(module) {
		module = path.Base(path.Dir(home))
	}
	uses := template.Uses(file, text, name)
	importsIt := slices.ContainsFunc(uses, func(use template.Use) bool {
		return slices.Contains(strings.FieldsFunc(use.Import, func(r rune) bool { return !template.InName(r) && r != '-' }), module)
	})
	return slices.DeleteFunc(uses, func(use template.Use) bool {
		if use.AfterDot {
			return use.Of != module
		}
		return !importsIt
	})
}
