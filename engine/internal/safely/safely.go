// Package safely turns a panic into an error. The engine reads what strangers
// wrote, so a bug that some input reaches must end one run and not a whole server.
// Every goroutine that the engine starts goes through this package.
package safely

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// PanicError is a panic that was caught.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("a bug in Pipeproof stopped the work: %v\n\n%s", e.Value, e.Stack)
}

// Call returns the error of work, or a [PanicError] if it panics.
func Call(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: string(debug.Stack())}
		}
	}()
	return work()
}

// Group is an [errgroup.Group] in which a panic counts as the goroutine's error.
type Group struct{ *errgroup.Group }

// NewGroup returns a group that runs at most limit goroutines at once, and a
// context that ends with the first error.
func NewGroup(ctx context.Context, limit int) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	return Group{group}, ctx
}

// Go runs work in a new goroutine, once the limit allows.
func (g Group) Go(work func() error) {
	g.Group.Go(func() error { return Call(work) })
}
