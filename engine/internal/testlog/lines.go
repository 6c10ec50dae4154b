package testlog

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// maxLine is as much of a line as is kept, half from each end.
const maxLine = 2000

// Some logs were saved with the escape character spelled out.
var colour = lazy.Regexp(`(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]`)

func decoded(log io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(encoding.Nop.NewDecoder())), 64<<10)
}

// eachLine calls visit with the text of each line, without its time stamp and colours.
func eachLine(lines *bufio.Reader, visit func(number int, text string)) error {
	for number := 1; ; number++ {
		data, more, err := lines.ReadLine()
		text := string(data)
		for more && err == nil {
			if data, more, err = lines.ReadLine(); len(data) > 0 {
				text = text[:maxLine] + text[len(text)-maxLine:] + string(data)
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil && text == "" {
			return nil
		}
		visit(number, clean(text))
	}
}

// Lines returns a log's lines without their time stamps and colours.
func Lines(log string) (lines []string) {
	for line := range strings.Lines(log) {
		lines = append(lines, clean(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

func clean(text string) string {
	text = withoutStamp(text)
	if strings.HasPrefix(text, `{"Time":`) {
		var event struct{ Output string }
		if json.Unmarshal([]byte(text), &event) == nil {
			text = event.Output
		}
	}
	if strings.Contains(text, "\x1b") || strings.Contains(text, "^[[") {
		text = colour().ReplaceAllString(text, "")
	}
	text = strings.TrimRight(text, " \r\n")
	// A progress bar redraws its line, and a terminal shows the last drawing.
	text = text[strings.LastIndexByte(text, '\r')+1:]
	if len(text) > maxLine {
		text = text[:maxLine/2] + " … " + text[len(text)-maxLine/2:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// withoutStamp also drops the job and step that `gh run view --log` puts before the stamp.
func withoutStamp(text string) string {
	rest := text
	for range 3 {
		rest = strings.TrimPrefix(rest, "\ufeff")
		if len(rest) >= 20 && rest[4] == '-' && rest[10] == 'T' && rest[13] == ':' {
			if stamp, after, _ := strings.Cut(rest, " "); strings.HasSuffix(strings.TrimSuffix(stamp, "\r"), "Z") {
				return after
			}
		}
		_, rest, _ = strings.Cut(rest, "\t")
	}
	return text
}

// wrapper is what Ant, Docker, Turborepo and some actions put before each line of the tool that they run.
var wrapper = lazy.Regexp(`^(?:\s+\[(?:junit|junitlauncher|javac|java|exec)\] |#\d+ \d+\.\d+ |@?[\w/.-]+:(?:test|lint|build|typecheck): |std(?:out|err): )`)

// bare is a line as the tool wrote it.
func bare(text string) string {
	text = strings.TrimPrefix(text, "##[error]")
	if start := text[:min(len(text), 48)]; strings.HasPrefix(text, "#") || strings.HasPrefix(text, "std") || strings.Contains(start, "] ") || strings.Count(start, ":") > 1 && strings.Contains(start, ": ") {
		return text[len(wrapper().FindString(text)):]
	}
	return text
}
