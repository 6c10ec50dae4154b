package egress

import (
	"context"
	"io"
	"net/http"
	"os"
	"sync"
)

// head is an answer without its body.
type head struct {
	Status int
	Header http.Header
}

// answer is a response in a recording. Its body may still be arriving, and any
// number of requests can read along.
type answer struct {
	path string
	// ready is closed once head or refusal is set.
	ready   chan struct{}
	head    head
	source  Source
	refusal *Refusal

	mu   sync.Mutex
	size int64
	// end is nil while the body arrives, and io.EOF once it is whole.
	end     error
	changed chan struct{}
}

func newAnswer(path string) *answer {
	return &answer{path: path, ready: make(chan struct{}), changed: make(chan struct{})}
}

func (a *answer) advance(by int64, end error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.size, a.end = a.size+by, end
	close(a.changed)
	a.changed = make(chan struct{})
}

// await returns the body's size once it is above offset, or once it has ended.
func (a *answer) await(ctx context.Context, offset int64) (size int64, end error) {
	for {
		a.mu.Lock()
		size, end, changed := a.size, a.end, a.changed
		a.mu.Unlock()
		if size > offset || end != nil {
			return size, end
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return size, ctx.Err()
		}
	}
}

func (a *answer) open(ctx context.Context) (*body, error) {
	file, err := os.Open(a.path)
	return &body{ctx: ctx, answer: a, file: file}, err
}

// body reads an answer as it arrives.
type body struct {
	ctx    context.Context
	answer *answer
	file   *os.File
	offset int64
}

func (b *body) Read(p []byte) (int, error) {
	size, end := b.answer.await(b.ctx, b.offset)
	if b.offset >= size {
		return 0, end
	}
	n, err := b.file.ReadAt(p[:min(int64(len(p)), size-b.offset)], b.offset)
	b.offset += int64(n)
	return n, err
}

// whole waits for the rest of the body.
func (b *body) whole() (*io.SectionReader, error) {
	size, end := b.answer.await(b.ctx, 1<<62)
	if end != io.EOF { //nolint:errorlint // a wrapped EOF is a body cut short
		return nil, end
	}
	return io.NewSectionReader(b.file, 0, size), nil
}

func (b *body) Close() error { return b.file.Close() }
