package testlog

import (
	"cmp"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// Place is a line of a file that a log names.
type Place struct {
	// File is as the tool wrote it.
	File         string
	Line, Column int
	// Message is the rest of the log's line, and At that line's index.
	Message string
	At      int
}

var (
	place    = lazy.Regexp(`File "([^"]+)", line (\d+)|((?:file://)?[\w.@+~/-]*\w\.[A-Za-z]{1,5})(?::\[?|\()(\d+)(?:[:,](\d+))?[\])]?`)
	fileOnly = lazy.Regexp(`^/?[\w.@+~/-]+\.\w+$`)
	inFile   = lazy.Regexp(`^\s+(\d+):(\d+)\s+(.*)`)
)

// Places lists what stack traces, compilers and linters point at, in the order of the lines.
func Places(lines []string) (places []Place) {
	const maxPlaces = 5000
	heading := ""
	for at, line := range lines {
		line = bare(line)
		// ESLint names a file once, above its problems.
		if fileOnly().MatchString(line) {
			heading = line
		} else if match := inFile().FindStringSubmatch(line); match != nil && heading != "" {
			places = append(places, Place{heading, number(match[1]), number(match[2]), match[3], at})
		} else if match := place().FindStringSubmatch(line); match != nil {
			_, rest, _ := strings.Cut(line, match[0])
			places = append(places, Place{
				strings.TrimPrefix(cmp.Or(match[1], match[3]), "file://"), number(cmp.Or(match[2], match[4])), number(match[5]), strings.TrimLeft(rest, ": -"), at,
			})
		}
		if len(places) == maxPlaces {
			break
		}
	}
	return places
}
