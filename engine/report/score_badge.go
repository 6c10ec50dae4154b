package report

import (
	"cmp"
	"fmt"

	"github.com/pipeproof/pipeproof/engine/record"
)

// ScoreBadge returns an SVG image of a score.
func ScoreBadge(score record.Score) string {
	const label, perLetter, padding = "resilience", 7, 10
	text := fmt.Sprint(score.Value)
	color := map[string]string{"A": "#2e7d32", "B": "#558b2f", "C": "#9a6700", "D": "#bc4c00", "F": "#cf222e"}[score.Grade]
	if color != "" {
		text += " " + score.Grade
	}
	if score.Partial {
		text += ", partial"
	} else if score.StaticOnly {
		text += ", static only"
	}
	left, right := perLetter*len(label)+padding, perLetter*len(text)+padding
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="20" role="img" aria-label="%s: %s">`+
		`<rect width="%[1]d" height="20" fill="#555"/><rect x="%[4]d" width="%d" height="20" fill="%s"/>`+
		`<g fill="#fff" font-family="Verdana,sans-serif" font-size="11" text-anchor="middle">`+
		`<text x="%d" y="14">%[2]s</text><text x="%[8]d" y="14">%[3]s</text></g></svg>`+"\n",
		left+right, label, text, left, right, cmp.Or(color, "#777"), left/2, left+right/2)
}
