package engine_test

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/shell"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A header is the directives of a case, which TestCases describes.
type header struct {
	requests []string
	claims   []claim
}

// A claim is an expect or forbid line.
type claim struct {
	line, list string
	wanted     bool
	// terms hold a pattern for the value of each key.
	terms []term
}

type term struct {
	key   string
	value *regexp.Regexp
}

func (c claim) matches(item any) bool {
	for _, term := range c.terms {
		if !term.value.MatchString(fmt.Sprint(item.(map[string]any)[term.key])) {
			return false
		}
	}
	return true
}

// nearest narrows the items to those that have the claim's first term, if any has.
func (c claim) nearest(items []any) []any {
	first := claim{terms: c.terms[:min(1, len(c.terms))]}
	if near := slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !first.matches(item) }); len(near) > 0 {
		return near
	}
	return items
}

var looksLikeDirective = regexp.MustCompile(`^\s*(\w+:|(?i:expect|forbid|request)\b.*[=~{])`)

func parseHeader(text string) (h header, err error) {
	expects := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		name, value, _ := strings.Cut(line, ": ")
		inDescription := len(h.requests)+len(h.claims) == 0
		switch {
		case name == "request":
			h.requests = append(h.requests, value)
			err = decodeRequest(value, &engine.Request{})
		case name == "expect" || name == "forbid":
			c := claim{line: line, wanted: name == "expect"}
			err = c.parse(value)
			h.claims = append(h.claims, c)
			expects = expects || c.wanted
		case looksLikeDirective.MatchString(line), line != "" && !inDescription:
			err = errors.New("the directives are request, expect and forbid")
		}
		if err != nil {
			return h, fmt.Errorf("%s: %w", line, err)
		}
	}
	if !expects {
		return h, errors.New("the case expects nothing")
	}
	return h, nil
}

func decodeRequest(fields string, req *engine.Request) error {
	decoder := json.NewDecoder(strings.NewReader(fields))
	decoder.DisallowUnknownFields()
	return decoder.Decode(req)
}

func (c *claim) parse(text string) error {
	words, err := shell.Fields(text, nil)
	if err != nil {
		return err
	}
	c.list = words[0]
	item, err := jsonField(reflect.TypeFor[record.Run](), c.list)
	if err != nil {
		return err
	}
	for _, word := range words[1:] {
		at := strings.IndexAny(word, "=~")
		if at < 0 {
			return fmt.Errorf("%q is neither key=value nor key~regexp", word)
		}
		key, pattern := word[:at], word[at+1:]
		field, err := jsonField(item, key)
		if err != nil {
			return err
		}
		if word[at] == '=' {
			if enum, ok := reflect.New(field).Interface().(encoding.TextUnmarshaler); ok {
				if err := enum.UnmarshalText([]byte(pattern)); err != nil {
					return err
				}
			}
			pattern = "^" + regexp.QuoteMeta(pattern) + "$"
		}
		value, err := regexp.Compile(pattern)
		if err != nil {
			return err
		}
		c.terms = append(c.terms, term{key, value})
	}
	return nil
}

// jsonField returns the type that a key of a struct's JSON has, or for a list that of its items.
func jsonField(of reflect.Type, key string) (reflect.Type, error) {
	if of.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(of) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != key {
				continue
			}
			found := field.Type
			for found.Kind() == reflect.Pointer || found.Kind() == reflect.Slice {
				found = found.Elem()
			}
			return found, nil
		}
	}
	return nil, fmt.Errorf("%s has no %q", of, key)
}

func TestAMisspeltCaseFails(t *testing.T) {
	const good = "A description.\nexpect: jobs job=a conclusion=success\n"
	_, err := parseHeader(good)
	require.NoError(t, err)
	for line, complaint := range map[string]string{
		"forbid: job conclusion=failure":     `has no "job"`,
		"forbid: jobs conclusoin=failure":    `has no "conclusoin"`,
		"forbid: jobs conclusion=failed":     "failed",
		"forbid: jobs failure":               "neither key=value",
		"forbit: jobs conclusion=failure":    "the directives are",
		"forbid jobs conclusion=failure":     "the directives are",
		`request: {"setings": {}}`:           "setings",
		`request: {"trigger": {"evnt": ""}}`: "evnt",
	} {
		for _, text := range []string{good + line, line + "\n" + good} {
			_, err := parseHeader(text)
			assert.ErrorContains(t, err, complaint, text)
		}
	}
	_, err = parseHeader("forbid: jobs conclusion=failure")
	assert.ErrorContains(t, err, "expects nothing")
}

// The heavy cases are read here too, so that a slip in one shows without running it.
func TestEveryCaseCanBeRead(t *testing.T) {
	names, err := filepath.Glob("testdata/*/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(name, func(t *testing.T) { readCase(t, name, "") })
	}
}

func TestEveryBuiltInActionHasACase(t *testing.T) {
	names, err := filepath.Glob("testdata/run*/*.txtar")
	require.NoError(t, err)
	var used []string
	for _, name := range names {
		for _, match := range regexp.MustCompile(`uses: ([\w./-]+)@`).FindAllStringSubmatch(readCase(t, name, "").files["ci.yml"], -1) {
			used = append(used, strings.ToLower(match[1]))
		}
	}
	for _, action := range builtin.Names() {
		assert.True(t, slices.Contains(used, action), "no case in testdata/run or testdata/run-heavy uses %s", action)
	}
}
