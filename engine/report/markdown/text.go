// Package markdown writes what the App posts: check summaries, the pull request
// comment and the fix's description. Text from a repository or a log stays text:
// it can mention nobody, link nowhere, hold no HTML and close no fence.
//
// It is the binary's own and promises no stable API.
package markdown

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/config/lazy"
)

const (
	maxTextBytes  = 600
	maxCodeBytes  = 200
	maxBlockBytes = 6000
	// GitHub's parser counts no more than 255 characters of a fence.
	maxBacktickRun = 100
)

var (
	// live matches words that GitHub would turn into a mention, a reference or a link.
	live      = lazy.Regexp(`(?i)\S*(?:@|#\d|gh-\d|://|www\.)\S*`)
	special   = lazy.Regexp("[\\\\`*_\\[\\]<>&~|$#]|^[-+=]")
	listStart = lazy.Regexp(`^(\d+)([.)])`)
	backticks = lazy.Regexp("`+")
)

// Text returns one line that shows as the given text. Parts between backticks
// are shown as code, as are words that GitHub would act on.
func Text(text string) string {
	parts := strings.Split(oneLine(text, maxTextBytes), "`")
	if !paired(parts) {
		parts = []string{strings.Join(parts, "'")}
	}
	var out, code strings.Builder
	// Code waits for the next plain text, since two spans side by side would fuse.
	plain := func(text string) {
		if text != "" {
			out.WriteString(Code(code.String()) + listStart().ReplaceAllString(special().ReplaceAllString(text, `\$0`), `$1\$2`))
			code.Reset()
		}
	}
	for i, part := range parts {
		if i%2 == 1 {
			code.WriteString(part)
			continue
		}
		end := 0
		for _, word := range live().FindAllStringIndex(part, -1) {
			plain(part[end:word[0]])
			code.WriteString(part[word[0]:word[1]])
			end = word[1]
		}
		plain(part[end:])
	}
	return strings.TrimSpace(out.String() + Code(code.String()))
}

// paired reports whether every second part is a span of code. An empty one is
// not, since dropping its backticks would join the words around it.
func paired(parts []string) bool {
	for i := 1; i < len(parts); i += 2 {
		if strings.TrimSpace(parts[i]) == "" {
			return false
		}
	}
	return len(parts)%2 == 1
}

// Code returns text as inline code.
func Code(text string) string {
	text = oneLine(text, maxCodeBytes)
	if text == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(text, "`", "'") + "`"
}

// Clip cuts text to at most limit bytes, between characters, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const mark = "…"
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

func oneLine(text string, limit int) string {
	return Clip(strings.Join(strings.Fields(printable(text)), " "), limit)
}

// unprintable are the characters that move a terminal's cursor or reorder text.
func unprintable(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unprintable(r) {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// block returns text as a code block, made printable and cut to size.
func block(text string) string {
	text = backticks().ReplaceAllStringFunc(printable(text), func(run string) string { return Clip(run, maxBacktickRun) })
	return fence("", Clip(strings.TrimRight(text, "\n"), maxBlockBytes))
}

// survivesCopying reports whether a code block can carry text byte for byte.
func survivesCopying(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) && longestRun(text) <= maxBacktickRun
}

func fence(language, text string) string {
	marks := strings.Repeat("`", max(3, longestRun(text)+1))
	return marks + language + "\n" + text + "\n" + marks
}

func longestRun(text string) int {
	longest := 0
	for _, run := range backticks().FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	return longest
}

// sentence returns text with a capital and a full stop.
func sentence(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	// A first word such as go.sum or test_add is a name, and keeps its case.
	if word, _, _ := strings.Cut(text, " "); strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if !strings.ContainsAny(text[len(text)-1:], ".!?") {
		text += "."
	}
	return Text(text)
}

// Count returns a number and its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
