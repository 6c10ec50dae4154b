package bounded

import (
	"errors"
	"fmt"
	"io"
)

// maxDepth is where encoding/json gives up.
const maxDepth = 10_000

// Count measures JSON text without decoding it, since a list of empty objects takes a hundred times its size once decoded.
type Count struct {
	// Entries are those of all lists. Values are these, and the members of all objects.
	Entries, Values int

	open            []byte
	quoted, escaped bool
	// due is set where a value may begin.
	due bool
}

// CountJSON counts a whole text. Of one that is not valid, it counts at least what a decoder would take.
func CountJSON(data []byte) Count {
	var c Count
	c.add(data)
	return c
}

func (c *Count) add(data []byte) {
	for _, b := range data {
		switch {
		case c.escaped:
			c.escaped = false
		case c.quoted:
			c.quoted, c.escaped = b != '"', b == '\\'
		case b <= ' ' || len(c.open) > maxDepth:
		case b == ']' || b == '}':
			c.open, c.due = c.open[:max(0, len(c.open)-1)], false
		default:
			if c.due && len(c.open) > 0 {
				c.Values++
				if c.open[len(c.open)-1] == '[' {
					c.Entries++
				}
			}
			if b == '[' || b == '{' {
				c.open = append(c.open, b)
			}
			c.quoted, c.due = b == '"', b == '[' || b == '{' || b == ','
		}
	}
}

// ErrEntries is that of a stream from [Entries].
var ErrEntries = errors.New("its lists have too many entries")

// Entries passes on a stream of JSON, and fails once its lists have more than limit entries in all.
func Entries(stream io.Reader, limit int) io.Reader { return &entries{stream: stream, limit: limit} }

type entries struct {
	stream io.Reader
	limit  int
	count  Count
}

func (e *entries) Read(p []byte) (int, error) {
	n, err := e.stream.Read(p)
	if e.count.add(p[:n]); e.count.Entries > e.limit {
		return 0, fmt.Errorf("%w, past the limit of %d", ErrEntries, e.limit)
	}
	return n, err
}
