package web

import (
	"fmt"
	"html/template"
	"math"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// functions return only plain text and data, never markup, so that templates escape everything.
func functions() template.FuncMap {
	return template.FuncMap{
		"ago": ago, "span": span, "count": count, "plural": plural, "percent": percent, "dollars": dollars,
		"short": markdown.Short, "grade": record.GradeOf, "tone": tone, "words": words, "prose": prose, "visible": visible,
		"diff": parseDiff, "log": parseLog, "sparkline": sparkline, "escapePath": escapePath, "trim": strings.TrimSpace,
		"share": func(part, whole int) float64 { return float64(part) / float64(max(1, whole)) },
		"ratio": func(part, whole float64) float64 { return min(1, max(0, part/whole)) },
		"add":   func(a, b int) int { return a + b },
		"clip":  markdown.Clip, "base": path.Base,
		"list": func(items ...any) []any { return items },
		"text": func(text string) string { return text }, // follows a pointer
	}
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h ago", since/time.Hour)
	case since < 60*24*time.Hour:
		return fmt.Sprintf("%d days ago", since/(24*time.Hour))
	}
	return t.UTC().Format("2 Jan 2006")
}

func span(seconds float64) string {
	switch whole := int64(math.Round(seconds)); {
	case seconds < 0.1:
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	case seconds < 10:
		return fmt.Sprintf("%.1f s", seconds)
	case whole < 60:
		return fmt.Sprintf("%d s", whole)
	case whole < 3600:
		return fmt.Sprintf("%d min %d s", whole/60, whole%60)
	default:
		return fmt.Sprintf("%d h %d min", whole/3600, whole%3600/60)
	}
}

func count(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func plural(n int, noun string) string {
	if stem, endsInY := strings.CutSuffix(noun, "y"); n != 1 && endsInY {
		noun = stem + "ies"
	} else if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func dollars(amount float64) string {
	if 0 < amount && amount < 0.01 {
		return "under $0.01"
	}
	return fmt.Sprintf("$%.2f", amount)
}

func words(name any) string {
	return strings.NewReplacer("_", " ", "-", " ").Replace(fmt.Sprint(name))
}

// tone sorts every word for an outcome into the stylesheet's few colours.
func tone(outcome any) string {
	switch fmt.Sprint(outcome) {
	case "passed", "success", "held", "verified", "pass", "ok", "scored", "merged", "done", "A", "B":
		return "good"
	case "failed", "failure", "broke", "exhausted", "fail", "critical", "high", "refused", "F":
		return "bad"
	case "needs-review", "flaky", "partial", "medium", "action_required", "waiting", "C", "D":
		return "warn"
	case "running", "opened", "ready":
		return "busy"
	}
	return "plain"
}

// piece is a part of a text, which is Marked as code or as changed.
type piece struct {
	Text   string
	Marked bool
}

// prose splits a message at its backticks.
func prose(message string) []piece {
	parts := strings.Split(visible(message), "`")
	if len(parts)%2 == 0 {
		return []piece{{Text: visible(message)}}
	}
	pieces := make([]piece, len(parts))
	for i, part := range parts {
		pieces[i] = piece{part, i%2 == 1}
	}
	return pieces
}

// visible spells out the characters that could hide or reorder text under review.
func visible(text string) string {
	hidden := func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if hidden(r) {
			fmt.Fprintf(&shown, "‹U+%04X›", r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }
