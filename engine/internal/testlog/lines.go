package testlog

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is as much of a line as is read. No tool says what went wrong further along.
const maxLine = 2000

var (
	timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z ?`)
	colour    = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
)

// eachLine calls visit with the text of each line, without its time stamp and colours.
func eachLine(log io.Reader, visit func(number int, text string)) error {
	lines := bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(encoding.Nop.NewDecoder())), 64<<10)
	for number := 1; ; number++ {
		data, more, err := lines.ReadLine()
		text := string(data[:min(len(data), maxLine)])
		for more && err == nil {
			_, more, err = lines.ReadLine()
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil && text == "" {
			return nil
		}
		text = text[len(timestamp.FindString(text)):]
		if strings.Contains(text, "\x1b") {
			text = colour.ReplaceAllString(text, "")
		}
		visit(number, strings.ToValidUTF8(strings.TrimRight(text, " \r"), "\uFFFD"))
	}
}
