package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/mux"
)

const (
	// killGrace is how long a killed command may take to be reported dead.
	killGrace = 5 * time.Second
	// maxEgress bounds the host's sockets that one sandbox can hold open.
	maxEgress    = 512
	maxErrorText = 500
)

// ErrGone means that the guest has ended or no longer answers.
var ErrGone = errors.New("the sandbox's first process is gone")

// Client is the host's end of one guest.
type Client struct {
	mux    *mux.Session
	lastID atomic.Uint32
	user   atomic.Pointer[User]
}

// Connect waits for the guest behind conn and sets it up. Connections to the
// sandbox's proxy address are passed to egress, unless that is nil.
func Connect(ctx context.Context, conn io.ReadWriteCloser, egress Dialer, setup Setup) (*Client, error) {
	c := &Client{mux: mux.New(conn, true)}
	go c.serveEgress(egress)
	setup.Egress = egress != nil
	if _, err := c.call(ctx, request{Op: opSetup, Setup: setup}, nil, io.Discard, io.Discard); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// ActAs makes a guest that is root run later commands, reads and writes as user.
func (c *Client) ActAs(user User) { c.user.Store(&user) }

// Signal sends a signal to each command that is running, but not to its children.
func (c *Client) Signal(ctx context.Context, signal int) error {
	_, err := c.call(ctx, request{Op: opSignal, Signal: signal}, nil, io.Discard, io.Discard)
	return err
}

// UnlinkedBytes is the function of that name, for the processes that the guest sees.
func (c *Client) UnlinkedBytes(ctx context.Context) (int64, error) {
	res, err := c.call(ctx, request{Op: opUnlinked}, nil, io.Discard, io.Discard)
	return res.Size, err
}

// Close hangs up, which ends the guest.
func (c *Client) Close() error { return c.mux.Close() }

func (c *Client) serveEgress(egress Dialer) {
	slots := make(chan struct{}, maxEgress)
	for stream := range c.mux.Incoming() {
		if egress == nil {
			c.Close() // with no proxy, only a guest that was tampered with opens a stream
			return
		}
		select {
		case slots <- struct{}{}:
			go func() {
				splice(stream, egress)
				<-slots
			}()
		default:
			stream.Close()
		}
	}
}

// Exec runs a command and returns its exit code. When ctx ends, it kills the
// command's process group and returns once the guest has seen it die.
func (c *Client) Exec(ctx context.Context, cmd sandbox.Command, oneOutput bool) (int, error) {
	id := c.lastID.Add(1)
	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWaiting()
	defer context.AfterFunc(ctx, func() {
		hangUp := time.AfterFunc(killGrace, func() { c.Close() })
		defer hangUp.Stop()
		// The kill is repeated because it can overtake the command's start.
		for waiting.Err() == nil {
			_, _ = c.call(waiting, request{Op: opKill, ID: id}, nil, io.Discard, io.Discard)
			select {
			case <-waiting.Done():
			case <-time.After(20 * time.Millisecond):
			}
		}
	})()
	req := request{Op: opExec, ID: id, Args: toBytes(cmd.Args), Env: toBytes(cmd.Env), Path: []byte(cmd.Dir), OneOutput: oneOutput}
	if cmd.Watch != nil {
		req.Watch = &watchRequest{Folders: toBytes(cmd.Watch.Folders), Invert: toBytes(cmd.Watch.Invert)}
		for _, args := range cmd.Watch.Forgive {
			req.Watch.Forgive = append(req.Watch.Forgive, toBytes(args))
		}
		cmd.Watch.Seen = sandbox.Trace{Missed: "the sandbox ended before it could tell"}
	}
	res, err := c.call(waiting, req, cmd.Stdin, cmd.Stdout, cmd.Stderr)
	if err == nil && cmd.Watch != nil {
		err = c.takeTrace(waiting, id, cmd.Watch)
	}
	return res.Code, err
}

func (c *Client) takeTrace(ctx context.Context, id uint32, watch *sandbox.Watch) error {
	data := &boundedBuffer{limit: maxTraceBytes}
	_, err := c.call(ctx, request{Op: opTrace, ID: id}, nil, data, io.Discard)
	if err == nil {
		watch.Seen, err = parseTrace(data.data)
	}
	return err
}

// WriteFile creates or replaces a file, and the folders above it.
func (c *Client) WriteFile(ctx context.Context, path string, data []byte, mode fs.FileMode) error {
	req := request{Op: opWrite, Path: []byte(path), Mode: mode.Perm(), Size: int64(len(data))}
	if _, err := c.call(ctx, req, bytes.NewReader(data), io.Discard, io.Discard); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

// ReadFile returns a regular file of at most limit bytes.
func (c *Client) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	content := &boundedBuffer{limit: limit}
	if _, err := c.call(ctx, request{Op: opRead, Path: []byte(path), Size: limit}, nil, content, io.Discard); err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return content.data, nil
}

// Busy reports whether any process but the guest is running.
func (c *Client) Busy(ctx context.Context) (bool, error) {
	res, err := c.call(ctx, request{Op: opBusy}, nil, io.Discard, io.Discard)
	return res.Busy, err
}

func (c *Client) call(ctx context.Context, req request, input io.Reader, stdout, stderr io.Writer) (result, error) {
	if err := ctx.Err(); err != nil {
		return result{}, err
	}
	stream := c.mux.Open()
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()

	req.User = c.user.Load()
	var res result
	inputErr := make(chan error, 1)
	err := (&frameWriter{to: stream}).sendMessage(req)
	if err == nil {
		go feed(stream, input, inputErr)
		err = readMessage(stream, &res, stdout, stderr)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return result{}, ctx.Err()
	case err != nil && c.mux.Closed(), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return result{}, ErrGone
	case err != nil:
		return result{}, err
	case len(inputErr) > 0:
		return result{}, fmt.Errorf("read the command's input: %w", <-inputErr)
	case res.Missing:
		return result{}, fs.ErrNotExist
	case res.Error != "":
		return result{}, errors.New(printable(res.Error))
	}
	return res, nil
}

// feed sends input and then its end. A failure to read is reported before the
// end is sent, so that input which was cut short never passes for whole.
func feed(stream Conn, input io.Reader, failed chan<- error) {
	defer stream.CloseWrite() //nolint:errcheck // the call's own read reports a broken stream
	if input == nil {
		return
	}
	chunk := make([]byte, chunkSize)
	for {
		n, err := input.Read(chunk)
		if _, err := stream.Write(chunk[:n]); err != nil {
			return
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				failed <- err
			}
			return
		}
	}
}

type boundedBuffer struct {
	data  []byte
	limit int64
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if int64(len(b.data)+len(p)) > b.limit {
		return 0, errTooLarge(b.limit)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func errTooLarge(limit int64) error { return fmt.Errorf("larger than %d bytes", limit) }

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, text[:min(len(text), maxErrorText)])
}

func toBytes(texts []string) [][]byte {
	list := make([][]byte, len(texts))
	for i, text := range texts {
		list[i] = []byte(text)
	}
	return list
}
