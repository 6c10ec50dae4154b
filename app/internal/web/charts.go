package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
)

// spark is a trend, drawn in a box of 80 by 24.
type spark struct {
	Points string
	Change int
}

// sparkline returns nil until there are two scores to compare.
func sparkline(scores []int) *spark {
	if len(scores) < 2 {
		return nil
	}
	// The scale spans 20 points at least, so that a wobble looks like one.
	low, high := slices.Min(scores), slices.Max(scores)
	middle, scale := float64(low+high)/2, float64(max(20, high-low))
	var points strings.Builder
	for i, score := range scores {
		fmt.Fprintf(&points, "%.1f,%.1f ", 2+76*float64(i)/float64(len(scores)-1), 12-20*(float64(score)-middle)/scale)
	}
	return &spark{points.String(), scores[len(scores)-1] - scores[0]}
}

// chartPoint is placed in percent, so that the chart fits any width and its text keeps its size.
type chartPoint struct {
	dashboard.ScorePoint
	X, Y string
	// FromX and FromY are those of the last score with the same basis, if any.
	FromX, FromY string
}

func scoreChart(scores []dashboard.ScorePoint) []chartPoint {
	points, last := make([]chartPoint, len(scores)), map[store.Basis]chartPoint{}
	for i, score := range scores {
		x := 50.0
		if len(scores) > 1 {
			x = 2 + 96*float64(i)/float64(len(scores)-1)
		}
		points[i] = chartPoint{score, fmt.Sprintf("%.2f%%", x), fmt.Sprint(100-score.Value, "%"), last[score.Basis].X, last[score.Basis].Y}
		if score.Basis != store.PartialBasis {
			last[score.Basis] = points[i]
		}
	}
	return points
}
