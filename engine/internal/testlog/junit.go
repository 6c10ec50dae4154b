package testlog

import (
	"bufio"
	"bytes"
	"errors"
	"html"
	"io"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/record"
)

func isJUnit(log *bufio.Reader) bool {
	start, _ := log.Peek(1024) // a shorter log gives what it has
	return bytes.HasPrefix(bytes.TrimSpace(start), []byte("<")) && bytes.Contains(start, []byte("<testsuite"))
}

var attribute = lazy.Regexp(`\s(classname|name|message)=(?:"([^"]*)|'([^']*))`)

// readJUnit takes a report one tag at a time. A decoder would hold a test's whole output
// in memory, and give up on the report of a run that was cut short.
func readJUnit(report *bufio.Reader) (*step, error) {
	s, test, inFailure := newStep(record.LogLine{}), "", false
	for number := 1; ; {
		data, err := report.ReadSlice('<')
		part, at := strings.TrimSuffix(string(data), "<"), number
		for number += bytes.Count(data, []byte("\n")); errors.Is(err, bufio.ErrBufferFull); number += bytes.Count(data, []byte("\n")) {
			data, err = report.ReadSlice('<')
		}
		name := part[:strings.IndexAny(part+" ", " \t\r\n>")]
		switch strings.TrimSuffix(name, "/") {
		case "testcase":
			values := attributes(part)
			test, inFailure = strings.TrimPrefix(values["classname"]+"."+values["name"], "."), false
		case "failure", "error":
			s.addTest(test)
			message, _, _ := strings.Cut(attributes(part)["message"], "\n")
			line := record.LogLine{Line: at, Text: clean(test + ": " + message)}
			s.addHit(signalIndex().matches("--- FAIL: test", nil)[0], line)
			s.add(line)
			_, part, _ = strings.Cut(part, ">")
			inFailure = true
		case "/failure", "/error", "/testcase", "system-out", "system-err":
			inFailure = false
		}
		if inFailure {
			for i, text := range Lines(html.UnescapeString(strings.TrimSuffix(strings.TrimPrefix(part, "![CDATA["), "]]>"))) {
				s.add(record.LogLine{Line: min(at+i, number), Text: text})
			}
		}
		if errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			return s, err
		}
	}
}

func attributes(tag string) map[string]string {
	values := map[string]string{}
	for _, match := range attribute().FindAllStringSubmatch(tag, -1) {
		if values[match[1]] == "" {
			values[match[1]] = html.UnescapeString(match[2] + match[3])
		}
	}
	return values
}
