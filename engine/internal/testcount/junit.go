package testcount

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// parseJUnit reads one or more reports in JUnit's XML. Each case has its class in place of a file, and its suite as its alias.
func parseJUnit(reports string) (ran run) {
	decoder := xml.NewDecoder(strings.NewReader(strings.Map(legalInXML, reports)))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	suite, openSuites, inCase := "", 0, false
	for {
		token, err := decoder.RawToken()
		if err != nil {
			if !errors.Is(err, io.EOF) || inCase || openSuites > 0 {
				ran.miss(reportCutShort)
			}
			return ran
		}
		switch element := token.(type) {
		case xml.EndElement:
			inCase = inCase && element.Name.Local != "testcase"
			if element.Name.Local == "testsuite" {
				openSuites--
			}
		case xml.StartElement:
			switch name := element.Name.Local; {
			case name == "testsuite":
				suite = attribute(element, "name")
				openSuites++
			case name == "testcase":
				inCase = true
				c := testCase{files: []string{attribute(element, "classname")}, name: attribute(element, "name"), alias: suite, outcome: record.TestPassed}
				if status := attribute(element, "status"); status == "disabled" || status == "notrun" {
					c.outcome = record.TestSkipped
				}
				ran.cases = append(ran.cases, c)
			case inCase && name == "skipped":
				ran.cases[len(ran.cases)-1].outcome = record.TestSkipped
			case inCase && name == "failure", inCase && name == "error":
				ran.cases[len(ran.cases)-1].outcome = record.TestFailed
			}
		}
	}
}

// legalInXML drops the control characters that tests print, which would end the reading.
func legalInXML(r rune) rune {
	isControl := r < ' ' && !strings.ContainsRune("\t\r\n", r)
	if isControl || r == 0xFFFE || r == 0xFFFF {
		return -1
	}
	return r
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
