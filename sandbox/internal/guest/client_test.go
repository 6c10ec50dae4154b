package guest

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tampered connects to a guest that answers every call but the first as it likes.
func tampered(t *testing.T, answer func(*frameWriter)) (*Client, *yamux.Session) {
	ours, theirs := net.Pipe()
	mux, err := yamux.Server(theirs, muxConfig())
	require.NoError(t, err)
	go func() {
		for {
			stream, err := mux.AcceptStream()
			if err != nil {
				return
			}
			var req request
			if out := (&frameWriter{to: stream}); readMessage(stream, &req, nil, nil) == nil && req.Op == opSetup {
				_ = out.sendMessage(result{})
			} else {
				go answer(out)
			}
		}
	}()
	client, err := Connect(t.Context(), ours, "", Setup{})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client, mux
}

func TestTheClientBoundsWhatAGuestSends(t *testing.T) {
	for want, answer := range map[string]func(*frameWriter){
		"larger than 100 bytes": func(out *frameWriter) {
			for out.send(frameStdout, make([]byte, 60)) == nil {
				time.Sleep(time.Millisecond)
			}
		},
		"is too large":    func(out *frameWriter) { _, _ = out.to.Write([]byte{1, 0xff, 0xff, 0xff, 0xff}) },
		"unknown frame 9": func(out *frameWriter) { _ = out.send(9, nil) },
		"?[2Jcleared":     func(out *frameWriter) { _ = out.sendMessage(result{Error: "\x1b[2Jcleared"}) },
	} {
		client, _ := tampered(t, answer)
		_, err := client.ReadFile(t.Context(), "/file", 100)
		assert.ErrorContains(t, err, want)
	}
}

func TestASilentGuestDoesNotOutlastTheContext(t *testing.T) {
	client, _ := tampered(t, func(*frameWriter) {})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := client.Busy(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAGuestWithoutEgressMayNotCall(t *testing.T) {
	client, guest := tampered(t, func(*frameWriter) {})
	_, _ = guest.OpenStream()
	<-guest.CloseChan()
	_, err := client.Busy(t.Context())
	require.ErrorIs(t, err, ErrGone)
}

func FuzzReadMessage(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02hi\x00\x00\x00\x00\x0a{\"Code\":1}"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var output bytes.Buffer
		_ = readMessage(bytes.NewReader(sent), &result{}, &output, io.Discard)
		assert.LessOrEqual(t, output.Len(), len(sent))
	})
}
