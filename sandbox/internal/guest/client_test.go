package guest

import (
	"bytes"
	"context"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/internal/mux"
)

// tampered connects to a guest that answers every call but the first as it likes.
func tampered(t *testing.T, answer func(*frameWriter)) (*Client, *mux.Session) {
	ours, theirs := net.Pipe()
	guest := mux.New(theirs, false)
	go func() {
		for stream := range guest.Incoming() {
			var req request
			if out := (&frameWriter{to: stream}); readMessage(stream, &req, nil, nil) == nil && req.Op == opSetup {
				_ = out.sendMessage(result{})
			} else {
				go answer(out)
			}
		}
	}()
	client, err := Connect(t.Context(), ours, nil, Setup{})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client, guest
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
	_, err := guest.Open().Read(make([]byte, 1))
	require.ErrorIs(t, err, mux.ErrClosed)
	_, err = client.Busy(t.Context())
	require.ErrorIs(t, err, ErrGone)
}

func TestTheGuestIsInitialisedEarly(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.NotContains(t, strings.Fields(string(imports)), "net")
	assert.NotContains(t, strings.Fields(string(imports)), "regexp")
}

func FuzzReadMessage(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02hi\x00\x00\x00\x00\x0a{\"Code\":1}"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var output bytes.Buffer
		_ = readMessage(bytes.NewReader(sent), &result{}, &output, io.Discard)
		assert.LessOrEqual(t, output.Len(), len(sent))
	})
}
