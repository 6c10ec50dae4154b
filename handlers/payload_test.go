package handlers

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestLargePayloadsShareTheirRoomAndGiveItBack(t *testing.T) {
	t.Parallel()
	large := bytes.Repeat([]byte("0123456789"), usualPayloadBytes/2)
	size := int64(len(large))
	receive := func(ctx context.Context, r receiver, body io.Reader, signed []byte, use func(io.Reader)) error {
		return r.receive(ctx, body, fakehub.Signature("new", signed), []string{"old", "new"}, use)
	}
	unused := func(io.Reader) { assert.Fail(t, "a refused payload was used") }
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()

	for name, r := range map[string]receiver{
		"room for one on disk":   {disk: semaphore.NewWeighted(size), memory: semaphore.NewWeighted(2 * size)},
		"room for one in memory": {disk: semaphore.NewWeighted(2 * size), memory: semaphore.NewWeighted(size)},
	} {
		require.ErrorIs(t, receive(t.Context(), r, bytes.NewReader(large), nil, unused), errUnsigned, name)
		cutShort := io.MultiReader(bytes.NewReader(large), iotest.ErrReader(io.ErrUnexpectedEOF))
		require.ErrorIs(t, receive(t.Context(), r, cutShort, large, unused), errCutShort, name)

		for range 2 {
			require.NoError(t, receive(t.Context(), r, bytes.NewReader(large), large, func(payload io.Reader) {
				assert.ErrorIs(t, receive(gone, r, bytes.NewReader(large), large, unused), errBusy, name)
				usual := large[:usualPayloadBytes]
				assert.NoError(t, receive(gone, r, bytes.NewReader(usual), usual, func(io.Reader) {}), "a usual payload needs no room")

				read, err := io.ReadAll(payload)
				assert.NoError(t, err)
				assert.True(t, bytes.Equal(large, read), "it is read back whole")
			}), name)
		}
	}
}
