// Package syntax parses source files with tree-sitter, into trees that live in Go's memory.
package syntax

import (
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode"
	"unsafe"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

const (
	// MaxBytes caps a file that is parsed.
	MaxBytes = 1 << 20
	maxDepth = 1000
	// The parser takes up to 500 bytes for a token, so it gets large files one at a time.
	maxTokens, manyTokens = 300_000, 50_000
	// Error recovery takes quadratic time on some text.
	maxTime = 20 * time.Second
)

// Grammar is the function by which a tree-sitter binding offers its language.
type Grammar func() unsafe.Pointer

var largeFile sync.Mutex

// countTokens counts words, signs and line ends, in any language.
func countTokens(text string) (tokens int) {
	inWord := false
	for _, r := range text {
		letter := r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
		if r != ' ' && r != '\t' && (!letter || !inWord) {
			tokens++
		}
		inWord = letter
	}
	return tokens
}

// Walk parses a file, and lends a cursor at its root to visit.
func Walk(grammar Grammar, text string, visit func(*sitter.TreeCursor) error) error {
	if grammar == nil {
		return errors.New("its language is not one that can be parsed")
	}
	if tokens := countTokens(text); tokens > maxTokens {
		return fmt.Errorf("it has more than the limit of %d words, signs and line ends", maxTokens)
	} else if tokens > manyTokens {
		largeFile.Lock()
		defer largeFile.Unlock()
	}
	parser := sitter.NewParser()
	defer parser.Close()
	if err := parser.SetLanguage(sitter.NewLanguage(grammar())); err != nil {
		return err
	}
	source, deadline := []byte(text), time.Now().Add(maxTime)
	// The binding copies each piece that it is given.
	read := func(at int, _ sitter.Point) []byte { return source[min(at, len(source)):min(at+4096, len(source))] }
	tree := parser.ParseWithOptions(read, nil, &sitter.ParseOptions{ProgressCallback: func(sitter.ParseState) bool { return time.Now().After(deadline) }})
	if tree == nil {
		return fmt.Errorf("parsing it takes over %s", maxTime)
	}
	defer tree.Close()
	cursor := tree.Walk()
	defer cursor.Close()
	return visit(cursor)
}

// Parse returns the root of a file. Text that breaks the grammar is no error: see [Node.Broken].
func Parse(grammar Grammar, text string) (root *Node, err error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	}
	err = Walk(grammar, text, func(cursor *sitter.TreeCursor) (err error) {
		root, err = (&copier{cursor: cursor, text: text, kinds: map[uint16]string{}, fields: map[uint16]string{}}).node(nil, 0)
		return err
	})
	return root, err
}

type copier struct {
	cursor        *sitter.TreeCursor
	text          string
	kinds, fields map[uint16]string
}

func (c *copier) node(parent *Node, depth int) (*Node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	from := c.cursor.Node()
	start, end := min(int(from.StartByte()), len(c.text)), min(int(from.EndByte()), len(c.text))
	n := &Node{
		Kind: intern(c.kinds, from.KindId(), from.Kind), Field: intern(c.fields, c.cursor.FieldId(), c.cursor.FieldName),
		Text: c.text[start:end], Start: start, Line: int(from.StartPosition().Row) + 1,
		Named: from.IsNamed(), Broken: from.IsError() || from.IsMissing(), Parent: parent,
	}
	if !c.cursor.GotoFirstChild() {
		return n, nil
	}
	defer c.cursor.GotoParent()
	for more := true; more; more = c.cursor.GotoNextSibling() {
		child, err := c.node(n, depth+1)
		if err != nil {
			return nil, err
		}
		n.Children = append(n.Children, child)
	}
	return n, nil
}

func intern(names map[uint16]string, id uint16, name func() string) string {
	known, ok := names[id]
	if !ok {
		known = name()
		names[id] = known
	}
	return known
}
