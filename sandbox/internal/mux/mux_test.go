package mux

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pair(t *testing.T) (*Session, *Session) {
	a, b := net.Pipe()
	first, second := New(a, true), New(b, false)
	t.Cleanup(func() { first.Close() })
	return first, second
}

func TestAStalledStreamDoesNotHoldUpOthers(t *testing.T) {
	first, second := pair(t)
	stalled, refused := first.Open(), make(chan error)
	go func() {
		_, err := stalled.Write(make([]byte, 2*window))
		refused <- err
	}()
	unread := <-second.Incoming()
	go func() {
		for stream := range second.Incoming() {
			go func() {
				defer stream.Close()
				_, _ = io.Copy(stream, stream)
			}()
		}
	}()
	var wg sync.WaitGroup
	for i := range 8 {
		stream, sent := first.Open(), bytes.Repeat([]byte{byte(i), 1, 2}, window)
		wg.Go(func() {
			_, err := stream.Write(sent)
			assert.NoError(t, err)
			assert.NoError(t, stream.CloseWrite())
		})
		wg.Go(func() {
			echoed, err := io.ReadAll(stream)
			assert.NoError(t, err)
			assert.True(t, bytes.Equal(sent, echoed))
		})
	}
	wg.Wait()
	unread.Close()
	require.ErrorIs(t, <-refused, ErrClosed)
}

func TestABrokenConnectionIsNotAnEndOfInput(t *testing.T) {
	first, second := pair(t)
	stream := first.Open()
	second.Close()
	_, err := io.ReadAll(stream)
	require.ErrorIs(t, err, ErrClosed)
}

func TestAPeerMayNotSendMoreThanItsWindow(t *testing.T) {
	first, second := pair(t)
	stream := first.Open()
	first.mu.Lock()
	for range 2 {
		first.send(kindData, stream.id, window, make([]byte, window))
	}
	first.mu.Unlock()
	for range second.Incoming() {
		continue
	}
	assert.True(t, second.Closed())
}

type script struct {
	io.Reader
	io.Writer
}

func (script) Close() error { return nil }

func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x01\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x02hi"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		for stream := range New(script{bytes.NewReader(sent), io.Discard}, false).Incoming() {
			content, _ := io.ReadAll(stream)
			assert.Less(t, len(content), len(sent))
		}
	})
}
