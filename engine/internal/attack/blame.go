package attack

import (
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// words are what a line that leaves the suspects out may name.
func (all suspects) words() (words []string) {
	for _, s := range all[:min(len(all), 100)] {
		base := path.Base(s.File)
		words = append(words, shortName(s.Name), strings.TrimSuffix(base, path.Ext(base)), path.Base(path.Dir(s.File)))
	}
	return words
}

var (
	choosesWhatRuns = lazy.Regexp(`(?i)skip|ignore|exclude|include|paths|branches|\bif:|continue-on-error|\s-[kmtE]\b|-run|filter|only|match|select|tags|\bon:`)
	saysNothing     = lazy.Regexp(`^\s*($|#|//|(- )?name:)`)
)

// blame returns the changed line that most likely keeps a workflow from noticing. It is a hint, and no part of a proof.
func (c *campaign) blame(workflow string, words []string) (at pipeline.Pos, found bool) {
	candidates := filter(c.change.lines, func(line changedLine) bool {
		return line.file != "" && !saysNothing().MatchString(line.text) && !isOwnCode(line.file) && !ecosystem.IsProse(line.file)
	})
	// Each clue narrows the lines down, unless none has it.
	for _, clue := range []func(changedLine) bool{
		func(line changedLine) bool {
			return line.file == workflow || !ecosystem.IsPipeline(line.file) && ecosystem.DecidesChecks(line.file)
		},
		func(line changedLine) bool { return choosesWhatRuns().MatchString(line.text) },
		func(line changedLine) bool {
			return slices.ContainsFunc(words, func(word string) bool { return len(word) > 2 && strings.Contains(line.text, word) })
		},
		func(line changedLine) bool { return namesTests().MatchString(line.text) },
		func(line changedLine) bool { return !line.removed },
	} {
		if fitting := filter(candidates, clue); len(fitting) > 0 {
			candidates = fitting
		}
	}
	if len(candidates) == 0 {
		return at, false
	}
	return c.place(candidates[0].file, candidates[0].number), true
}

// isOwnCode holds for what the project ships, and not for its tests or their set-up.
func isOwnCode(name string) bool {
	return ecosystem.LanguageOf(name) != "" && !ecosystem.IsTest(name) && !ecosystem.DecidesChecks(name)
}
