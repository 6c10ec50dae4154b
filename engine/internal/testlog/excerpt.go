package testlog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

const maxExcerpt = 60

// excerpt keeps the lines that are worth most. Each further hit of a signal is worth
// less than the one before, so that a hundred failures do not crowd out the first one's reason.
func (s *step) excerpt(job record.LogLine, decisive signal) []record.LogLine {
	worth := map[record.LogLine]int{}
	offer := func(line record.LogLine, value int) {
		if old, seen := worth[line]; line.Line > 0 && (!seen || value > old) {
			worth[line] = value
		}
	}
	offer(job, 100)
	offer(s.header, 100)
	for i, hits := range s.hits {
		found := signalIndex().signals[i]
		first := map[role]int{namesTest: 100, asserts: 90, informs: 85, sumsUp: 80, hints: 45}[found.role]
		if found.rank == decisive.rank {
			first = 100
		}
		for n, h := range hits {
			value := cmp.Or(first, 80) - 12*min(n, 3) - n
			offer(h.LogLine, value)
			if found.role == sumsUp {
				continue
			}
			for distance, line := range h.after {
				offer(line, value-12-4*distance)
			}
			for k, line := range h.before {
				offer(line, value-20-5*(len(h.before)-k))
			}
		}
	}
	value := 75
	for k, line := range slices.Backward(s.tail) {
		switch {
		case k == len(s.tail)-1:
			offer(line, 100)
		case isBoilerplate(line.Text):
			offer(line, 0)
		default:
			offer(line, value)
			value -= 3
		}
	}
	lines := slices.SortedFunc(maps.Keys(worth), func(a, b record.LogLine) int {
		return cmp.Or(worth[b]-worth[a], a.Line-b.Line, cmp.Compare(a.Text, b.Text))
	})
	lines = append([]record.LogLine{}, lines[:min(len(lines), maxExcerpt)]...)
	slices.SortStableFunc(lines, func(a, b record.LogLine) int { return a.Line - b.Line })
	return lines
}
