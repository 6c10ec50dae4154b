package testlog

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// An index finds the few signals that a line could match, by the words that each
// pattern needs. Trying every pattern on every line would take minutes on a large log.
type index struct {
	signals []signal
	// words are listed under their first two bytes.
	words [1 << 16][]word
	// sieves pass a line in lower case that has all the words of the signal with the same number.
	sieves []func(string) bool
	// always are the signals that need no word.
	always []int
}

type word struct {
	text   string
	signal int
}

var signalIndex = sync.OnceValue(func() *index {
	x := &index{}
	for rank, group := range signalGroups() {
		for _, expr := range group.patterns {
			x.add(signal{group.category, group.role, rank, regexp.MustCompile(expr)})
		}
	}
	return x
})

func (x *index) add(s signal) {
	parsed, _ := syntax.Parse(s.pattern.String(), syntax.Perl) // it has compiled
	words := neededWords(parsed)
	if words == nil {
		x.always = append(x.always, len(x.signals))
	}
	for _, text := range words {
		key := int(text[0])<<8 | int(text[1])
		x.words[key] = append(x.words[key], word{text, len(x.signals)})
	}
	x.signals, x.sieves = append(x.signals, s), append(x.sieves, sieve(parsed))
}

func sieve(re *syntax.Regexp) func(lower string) bool {
	var parts []func(string) bool
	for _, sub := range re.Sub {
		parts = append(parts, sieve(sub))
	}
	switch re.Op {
	case syntax.OpLiteral:
		text := strings.ToLower(string(re.Rune))
		return func(lower string) bool { return strings.Contains(lower, text) }
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		return func(lower string) bool {
			return !slices.ContainsFunc(parts, func(passes func(string) bool) bool { return !passes(lower) })
		}
	case syntax.OpAlternate:
		return func(lower string) bool {
			return slices.ContainsFunc(parts, func(passes func(string) bool) bool { return passes(lower) })
		}
	}
	return func(string) bool { return true }
}

// neededWords returns words in lower case, one of which is in every match, or nil.
func neededWords(re *syntax.Regexp) (words []string) {
	shortest := func(words []string) int {
		if words == nil {
			return 0
		}
		return len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) }))
	}
	switch re.Op {
	case syntax.OpLiteral:
		if text := strings.ToLower(strings.TrimSpace(string(re.Rune))); len(text) > 1 {
			return []string{text}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return neededWords(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if found := neededWords(sub); shortest(found) > shortest(words) {
				words = found
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			found := neededWords(sub)
			if found == nil {
				return nil
			}
			words = append(words, found...)
		}
	}
	return words
}

// matches lists the signals that a line matches, in order of precedence, less those to skip.
func (x *index) matches(text string, skip map[int]bool) []int {
	candidates, lower := slices.Clone(x.always), strings.ToLower(text)
	for i := 1; i < len(lower); i++ {
		for _, w := range x.words[int(lower[i-1])<<8|int(lower[i])] {
			if strings.HasPrefix(lower[i-1:], w.text) {
				candidates = append(candidates, w.signal)
			}
		}
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(i int) bool {
		return skip[i] || !x.sieves[i](lower) || !x.signals[i].pattern.MatchString(text)
	})
}
