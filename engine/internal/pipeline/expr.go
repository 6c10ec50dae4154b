package pipeline

import (
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/rhysd/actionlint"
)

const (
	exprOpen  = "${{"
	exprClose = "}}"
	// GitHub refuses a longer expression.
	maxExprBytes = 21_000
	// GitHub makes one expression of such text, so this is well past what it takes.
	maxTemplateBytes = 64 << 10
)

// Expr is a parsed expression. Names in it are in lower case.
type Expr = actionlint.ExprNode

// Segment is a run of literal text, or one ${{ }}.
type Segment struct {
	// Text is the literal text, or the expression without its braces and outer blanks.
	Text string
	// Start and End are the segment's bytes in the string, braces included.
	Start, End int
	// Expr is nil for literal text, and for an expression that has an Err.
	Expr Expr
	Err  error
}

// Split cuts a string into literal text and expressions. It returns every
// segment, and the first error that any of them has.
func Split(text string) (segments []Segment, err error) {
	if len(text) > maxTemplateBytes && strings.Contains(text, exprOpen) {
		err = fmt.Errorf("text with expressions in it is larger than the limit of %d KiB", maxTemplateBytes>>10)
		return []Segment{{Text: text, End: len(text), Err: err}}, err
	}
	for at := 0; at < len(text); {
		literal, _, more := strings.Cut(text[at:], exprOpen)
		if literal != "" {
			segments = append(segments, Segment{Text: literal, Start: at, End: at + len(literal)})
		}
		if !more {
			break
		}
		segment := readExpr(text, at+len(literal))
		if err == nil {
			err = segment.Err
		}
		segments, at = append(segments, segment), segment.End
	}
	return segments, err
}

func readExpr(text string, start int) Segment {
	body := text[start+len(exprOpen):]
	quoted := false
	for i := range len(body) {
		if body[i] == '\'' {
			quoted = !quoted
		} else if !quoted && strings.HasPrefix(body[i:], exprClose) {
			segment := Segment{Text: strings.TrimSpace(body[:i]), Start: start, End: start + len(exprOpen) + i + len(exprClose)}
			segment.Expr, segment.Err = ParseExpr(segment.Text)
			return segment
		}
	}
	return Segment{Text: body, Start: start, End: len(text), Err: errors.New("an expression is opened with ${{ and never closed")}
}

// ParseExpr parses an expression that has no braces around it.
func ParseExpr(source string) (Expr, error) {
	if len(source) > maxExprBytes {
		return nil, fmt.Errorf("an expression is longer than GitHub's limit of %d characters", maxExprBytes)
	}
	slot := &recentExprs[maphash.String(exprSeed, source)%uint64(len(recentExprs))]
	if recent := slot.Load(); recent != nil && recent.source == source {
		return recent.expr, nil
	}
	expr, err := parseAsGitHub(source)
	if err != nil {
		return nil, fmt.Errorf("the expression %.60q is not valid: %w", source, err)
	}
	slot.Store(&parsedExpr{strings.Clone(source), expr})
	return expr, nil
}

// Pipelines repeat a few expressions many times, and a parsed one never changes.
var (
	recentExprs [1024]atomic.Pointer[parsedExpr]
	exprSeed    = maphash.MakeSeed()
)

type parsedExpr struct {
	source string
	expr   Expr
}

// ParseIf parses a condition, with or without its ${{ }}. An empty one is nil.
// Text beside a ${{ }} makes the whole a call of format(), as it does on GitHub,
// and such a condition is always true.
func ParseIf(text string) (Expr, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if !strings.Contains(text, exprOpen) {
		return ParseExpr(text)
	}
	segments, err := Split(text)
	if err != nil {
		return nil, err
	}
	if len(segments) == 1 {
		return segments[0].Expr, nil
	}
	var pattern strings.Builder
	var args []string
	for _, segment := range segments {
		if segment.Expr == nil {
			pattern.WriteString(formatEscapes.Replace(segment.Text))
			continue
		}
		fmt.Fprintf(&pattern, "{%d}", len(args))
		args = append(args, segment.Text)
	}
	return ParseExpr("format('" + pattern.String() + "', " + strings.Join(args, ", ") + ")")
}

var formatEscapes = strings.NewReplacer("'", "''", "{", "{{", "}", "}}")
