package repair

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxComplaints = 50
	// maxChoices bounds the alternatives that are tried for one complaint.
	maxChoices    = 3
	maxNamedEdits = 4
)

var (
	pythonError = lazy.Regexp(`^(?:E\s+)?\w+Error: `)
	scriptError = lazy.Regexp(`ReferenceError|TypeError|is not defined|is not a function`)
)

// complaints pairs each place in the log with what was said of it. Python says that below
// the last frame of a trace, JavaScript above the first, and compilers beside the place.
func (s *sourceFiles) complaints() (all []template.Complaint) {
	lines := s.red.lines
	for i, place := range s.places {
		message, end := place.Message, len(lines)
		if i+1 < len(s.places) {
			end = s.places[i+1].At
		}
		below, above := lines[place.At+1:min(max(end, place.At+1), place.At+7)], lines[max(0, place.At-16):place.At]
		switch ecosystem.OfSource(place.File) {
		case ecosystem.JVM:
			message += "\n" + strings.Join(below, "\n")
		case ecosystem.Python:
			// pytest ends a failure with its place and the error's type, and ruff begins one with its message.
			if at := slices.IndexFunc(below, pythonError().MatchString); at >= 0 {
				message += "\n" + below[at]
			} else if len(above) > 0 && (strings.HasSuffix(message, "Error") || message == "") {
				message += "\n" + strings.Join(above[max(0, len(above)-3):], "\n")
			}
		case ecosystem.Node:
			if at := slices.IndexFunc(above, scriptError().MatchString); at >= 0 {
				message += "\n" + above[at]
			}
		}
		if c := (template.Complaint{File: place.File, Line: place.Line, Message: message}); len(all) < maxComplaints && !slices.Contains(all, c) {
			all = append(all, c)
		}
	}
	return all
}

// neighbours are some source files in the same language as one, the nearest first.
func (s *sourceFiles) neighbours(file string) []string {
	files := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		return name == file || ecosystem.OfSource(name) != ecosystem.OfSource(file) || ecosystem.IsVendored(name)
	})
	away := func(name string) int {
		if path.Dir(name) == path.Dir(file) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(files, func(a, b string) int { return away(a) - away(b) })
	return files[:min(len(files), 40)]
}

// fixImports drops the imports that a compiler calls unused, and adds those of the names that it misses.
func (r *repairer) fixImports(ctx context.Context, sources *sourceFiles) error {
	byFile, texts := map[string][]template.Complaint{}, map[string]string{}
	for _, c := range sources.complaints() {
		byFile[c.File] = append(byFile[c.File], c)
	}
	for file, complaints := range byFile {
		var used []string
		if r.red.category() == record.CategoryCompile {
			for _, other := range sources.neighbours(file) {
				used = append(used, template.Imported(other, sources.read(other))...)
			}
		}
		if fixed := template.Imports(file, sources.read(file), complaints, used); fixed != sources.read(file) {
			texts[file] = fixed
		}
	}
	return r.offerTexts(ctx, texts, candidate{name: "fixing the imports", source: record.SourceFixer, kind: tidies, exact: isDeterministic(r.red.category()), partial: true})
}

func (r *repairer) offerTexts(ctx context.Context, texts map[string]string, c candidate) (err error) {
	if len(texts) == 0 {
		return nil
	}
	if c.tree, err = r.red.tree.With(ctx, texts); err != nil {
		return err
	}
	return r.offer(ctx, c)
}

// fromSuggestions does what the complaints ask for: the likeliest edit for each of them, and then the next likeliest.
func (r *repairer) fromSuggestions(ctx context.Context) error {
	if _, err := r.suspects(ctx); err != nil {
		return err
	}
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return err
	}
	defer sources.Close()
	// Each complaint has its alternatives, and each of those some edits.
	choices, err := r.askCompiler(ctx, sources)
	if err != nil {
		return err
	}
	known := map[string][]string{}
	for _, c := range sources.complaints() {
		dir := path.Dir(c.File)
		if known[dir] == nil {
			known[dir] = []string{}
			for _, other := range sources.neighbours(c.File) {
				known[dir] = append(known[dir], template.Names(other, sources.read(other))...)
			}
			known[dir] = slices.Compact(slices.Sorted(slices.Values(known[dir])))
		}
		var alternatives [][]template.Edit
		for _, edit := range template.Suggested(c, sources.read(c.File), known[dir]) {
			alternatives = append(alternatives, []template.Edit{edit})
		}
		choices = append(choices, alternatives)
	}
	for choice := range maxChoices {
		c := candidate{source: record.SourceTemplate, kind: mendsBuild, partial: true}
		edits, used := map[string][]template.Edit{}, []string{}
		for _, alternatives := range choices {
			if len(alternatives) == 0 {
				continue
			}
			for _, edit := range alternatives[min(choice, len(alternatives)-1)] {
				edits[edit.File], c.isGuess = append(edits[edit.File], edit), c.isGuess || !edit.KeepsMeaning
				if !slices.Contains(used, edit.Name) {
					used = append(used, edit.Name)
				}
			}
		}
		c.name = strings.Join(used[:min(len(used), maxNamedEdits)], ", ")
		if c.isGuess {
			c.caveat = "The patch answers an error message. Check that it is what the author meant."
		}
		if err := r.offerTexts(ctx, sources.edited(edits), c); err != nil {
			return err
		}
	}
	return nil
}

// askCompiler runs the failed compiler again, if it is one that can list its own fixes.
func (r *repairer) askCompiler(ctx context.Context, sources *sourceFiles) (choices [][][]template.Edit, err error) {
	suggestionsOf := func(program string) *ecosystem.Suggestions {
		if e := ecosystem.ToolNamed(program).Ecosystem; e != nil && e.Language.Suggestions != nil && e.Language.Suggestions.Program == program {
			return e.Language.Suggestions
		}
		return nil
	}
	canSuggest := func(program string, call *watch.Call) bool {
		return call.Step == r.red.FailedStep() && suggestionsOf(program) != nil
	}
	if r.red.lastCall(canSuggest) == nil || r.red.failsInTests() {
		return nil, nil
	}
	err = r.atFailure(ctx, r.red, offline, func(job *pausedJob) error {
		call := job.lastCall(canSuggest)
		if call == nil {
			return ctx.Err()
		}
		suggestions := suggestionsOf(call.Program())
		var files []string
		for _, place := range sources.places {
			files = append(files, place.File)
		}
		if err := job.showAsCommitted(ctx, sources, files); err != nil {
			return err
		}
		// What follows a -- is for another program.
		end := slices.Index(append(slices.Clone(call.Argv), "--"), "--")
		argv := slices.Insert(slices.Clone(call.Argv), end, suggestions.Flag)
		exit, _ := call.Again(ctx, job.m, watch.Command{Argv: argv, Timeout: r.share(templateShare)}) // a broken sandbox suggests nothing
		for _, offered := range suggestions.Read(exit.Output) {
			choices = append(choices, sources.editsOf(offered))
		}
		return ctx.Err()
	})
	return choices, err
}

// editsOf keeps what suggestions change in the project's own files.
func (s *sourceFiles) editsOf(suggestions []ecosystem.Suggestion) (alternatives [][]template.Edit) {
	for _, suggestion := range suggestions {
		var edits []template.Edit
		for _, change := range suggestion {
			if file := s.resolve(change.File); file != "" {
				edits = append(edits, template.Edit{
					File: file, Start: change.Start, End: change.End, Text: change.Text,
					Name: "the compiler's suggestion", KeepsMeaning: change.IsCertain || strings.HasPrefix(change.Text, "use "),
				})
			}
		}
		if len(edits) > 0 {
			alternatives = append(alternatives, edits)
		}
	}
	return alternatives
}
