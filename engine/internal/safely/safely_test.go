package safely_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/safely"
)

func TestCallPassesAnErrorOn(t *testing.T) {
	assert.Equal(t, io.EOF, safely.Call(func() error { return io.EOF }))
}

func TestAPanicEndsTheGroupAndSaysWhereItHappened(t *testing.T) {
	group, ctx := safely.NewGroup(t.Context(), 2)
	group.Go(func() error {
		<-ctx.Done()
		return nil
	})
	group.Go(func() error { panic("out of range") })

	var caught *safely.PanicError
	require.ErrorAs(t, group.Wait(), &caught)
	assert.Equal(t, "out of range", caught.Value)
	assert.Contains(t, caught.Error(), "safely_test.go")
	assert.Equal(t, caught, context.Cause(ctx))
}
