package testlog

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/pipeproof/pipeproof/engine/record"
)

func isJUnit(log *bufio.Reader) bool {
	start, _ := log.Peek(1024) // a shorter log gives what it has
	return bytes.HasPrefix(bytes.TrimSpace(start), []byte("<")) && bytes.Contains(start, []byte("<testsuite"))
}

// maxReport bounds what is read of a report, since the decoder holds each run of text whole.
const maxReport = 64 << 20

// readJUnit keeps what it has read of a report that is cut short or malformed, as that of a killed run is.
func readJUnit(report io.Reader) (*step, error) {
	// Runners copy a test's output as it is, and XML forbids most control characters.
	printable := runes.Map(func(r rune) rune {
		if r < ' ' && !strings.ContainsRune("\t\r\n", r) {
			return ' '
		}
		return r
	})
	decoder := xml.NewDecoder(transform.NewReader(io.LimitReader(report, maxReport), printable))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, alreadyDecoded io.Reader) (io.Reader, error) { return alreadyDecoded, nil }
	s, test, inFailure := newStep(record.LogLine{}), "", false
	for {
		at, _ := decoder.InputPos()
		token, err := decoder.Token()
		if _, isMalformed := errors.AsType[*xml.SyntaxError](err); isMalformed || errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			return s, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			inFailure = test != "" && (token.Name.Local == "failure" || token.Name.Local == "error")
			if token.Name.Local == "testcase" {
				test = strings.TrimPrefix(attribute(token, "classname")+"."+attribute(token, "name"), ".")
			}
			if inFailure {
				s.addFailedTest(test, attribute(token, "message"), at)
			}
		case xml.EndElement:
			inFailure = false
			if token.Name.Local == "testcase" {
				test = ""
			}
		case xml.CharData:
			if inFailure {
				for i, text := range Lines(string(token)) {
					s.add(record.LogLine{Line: at + i, Text: text})
				}
			}
		}
	}
}

func (s *step) addFailedTest(test, message string, at int) {
	s.addTest(test, at)
	message, _, _ = strings.Cut(message, "\n")
	line := record.LogLine{Line: at, Text: clean(test + ": " + message)}
	s.addHit(signalIndex().matches("--- FAIL: test", nil)[0], line)
	s.add(line)
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
