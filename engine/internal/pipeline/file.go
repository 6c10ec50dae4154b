// Package pipeline is the one positioned model of a CI pipeline, and the readers
// that fill it. Every value remembers the file and line it came from, and any
// value may be an expression.
package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sort"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Files past these limits are refused.
const (
	MaxFileBytes = 1 << 20
	MaxDepth     = 64
	// MaxNodes counts values after aliases and references are expanded.
	MaxNodes = 500_000
)

// File is a file's text as UTF-8, with no byte-order mark and with LF line ends.
type File struct {
	Path string
	Text string

	lineStarts []int
}

// Pos is a place in a file. Lines and columns count from 1, columns in characters.
type Pos struct {
	File         *File
	Line, Column int
}

// Error says why a file, or a part of one, could not be read.
type Error struct {
	Path string
	// Line is 0 when the whole file is at fault.
	Line   int
	Reason string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Reason
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Reason)
}

// AsError returns err's location, or else blames the whole of the named file.
func AsError(path string, err error) *Error {
	if located, ok := errors.AsType[*Error](err); ok {
		return located
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return &Error{Path: path, Reason: err.Error()}
}

func (p Pos) errorf(format string, args ...any) *Error {
	return &Error{Path: p.File.Path, Line: p.Line, Reason: fmt.Sprintf(format, args...)}
}

// ErrTooLarge is that of a file past [MaxFileBytes].
var ErrTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileBytes>>20)

// EncodingOf tells how a file was saved, and returns its byte-order mark. The
// encoding is nil for UTF-8. Bytes that are not Unicode are taken as Latin-1.
func EncodingOf(data []byte) (enc encoding.Encoding, mark []byte) {
	little := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	big := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return little, data[:2]
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return big, data[:2]
	case len(data) >= 2 && data[0] != 0 && data[1] == 0:
		return little, nil
	case len(data) >= 2 && data[0] == 0 && data[1] != 0:
		return big, nil
	case bytes.HasPrefix(data, []byte("\uFEFF")):
		mark = data[:3]
	}
	if !utf8.Valid(data) {
		return charmap.ISO8859_1, mark
	}
	return nil, mark
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// NewFile decodes a pipeline file however it was saved.
func NewFile(path string, data []byte) (*File, error) {
	if len(data) > MaxFileBytes {
		return nil, AsError(path, ErrTooLarge)
	}
	return Decode(path, data)
}

// Decode is [NewFile] without its limit on size.
func Decode(path string, data []byte) (*File, error) {
	enc, mark := EncodingOf(data)
	data = data[len(mark):]
	if enc != nil {
		var err error
		if data, err = enc.NewDecoder().Bytes(data); err != nil {
			return nil, AsError(path, fmt.Errorf("the text cannot be decoded: %w", err))
		}
	}
	text := string(data)
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	file := &File{Path: path, Text: text, lineStarts: make([]int, 0, strings.Count(text, "\n")+1)}
	offset := 0
	for line := range strings.Lines(text) {
		file.lineStarts = append(file.lineStarts, offset)
		offset += len(line)
	}
	return file, nil
}

// LineCount returns the number of lines.
func (f *File) LineCount() int { return len(f.lineStarts) }

// Line returns a line without its end, or "" when there is no such line.
func (f *File) Line(n int) string {
	if n < 1 || n > len(f.lineStarts) {
		return ""
	}
	line, _, _ := strings.Cut(f.Text[f.lineStarts[n-1]:], "\n")
	return line
}

// PosOf returns the place of a byte of Text.
func (f *File) PosOf(offset int) Pos {
	offset = min(offset, len(f.Text))
	line := sort.SearchInts(f.lineStarts, offset+1)
	if line == 0 {
		return Pos{File: f, Line: 1, Column: 1}
	}
	return Pos{File: f, Line: line, Column: utf8.RuneCountInString(f.Text[f.lineStarts[line-1]:offset]) + 1}
}

// Offset returns the index in the file's Text of the byte at this place.
func (p Pos) Offset() int {
	if p.Line < 1 || p.Line > len(p.File.lineStarts) {
		return len(p.File.Text)
	}
	offset := p.File.lineStarts[p.Line-1]
	for range p.Column - 1 {
		_, size := utf8.DecodeRuneInString(p.File.Text[offset:])
		offset += size
	}
	return offset
}
