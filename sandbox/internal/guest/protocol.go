// Package guest is the first process of every sandbox, and the host's client for it.
//
// The two speak over the guest's standard input and output, one multiplexed
// stream a call. The guest shares a user with the job, so the client bounds
// everything that it reads and never acts on a path or address that it is sent.
//
// The guest starts in an init function, so what this package imports decides
// how many others are initialised first. It must not import net or regexp.
package guest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
)

// Arg is the sole argument that turns a program which imports this package into the guest.
const Arg = "__sandbox-guest"

// Threads is how many of a sandbox's processes to set aside for the guest.
const Threads = 16

const (
	maxFrame  = 4 << 20
	chunkSize = 128 << 10
)

// Setup is what the guest is told before its first command.
type Setup struct {
	// Egress makes the proxy's address lead to the host.
	Egress bool
	// Forward maps a port of loopback to the one that serves it.
	Forward map[int]int
	// MaxProcesses and MaxFileSize become resource limits when they are set.
	MaxProcesses, MaxFileSize uint64
}

// User is an account of the sandbox.
type User struct {
	UID, GID uint32
	Groups   []uint32
}

type operation string

const (
	opSetup    operation = "setup"
	opExec     operation = "exec"
	opKill     operation = "kill"
	opWrite    operation = "write"
	opRead     operation = "read"
	opTrace    operation = "trace"
	opBusy     operation = "busy"
	opSignal   operation = "signal"
	opUnlinked operation = "unlinked"
)

// request opens a stream. The rest of the stream is the operation's input.
// Strings that come from a job are bytes, since JSON would mend invalid UTF-8.
type request struct {
	Op    operation
	Setup Setup
	// User, when set, is who a guest that is root does the operation as.
	User   *User
	Signal int

	ID        uint32
	Args, Env [][]byte
	// OneOutput gives the command one pipe for both outputs, which keeps their order.
	OneOutput bool
	// Watch has the guest keep a trace, until it is asked for by the same ID.
	Watch *watchRequest

	Path []byte
	Mode fs.FileMode
	Size int64
}

// result closes a stream.
type result struct {
	Code    int
	Busy    bool
	Missing bool
	Size    int64
	Error   string
}

type frameKind byte

const (
	frameMessage frameKind = iota
	frameStdout
	frameStderr
)

const headerSize = 5

// frameWriter sends frames from any number of goroutines.
type frameWriter struct {
	mu  sync.Mutex
	to  io.Writer
	buf []byte
}

func (w *frameWriter) send(kind frameKind, payload []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.buf = binary.BigEndian.AppendUint32(append(w.buf[:0], byte(kind)), uint32(len(payload)))
	w.buf = append(w.buf, payload...)
	_, err := w.to.Write(w.buf)
	return err
}

func (w *frameWriter) sendMessage(message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(payload) > maxFrame {
		return errors.New("the arguments and environment are too long")
	}
	return w.send(frameMessage, payload)
}

// readMessage copies output frames to their writers up to the next message, and decodes that.
func readMessage(from io.Reader, message any, stdout, stderr io.Writer) error {
	var header [headerSize]byte
	var payload []byte
	for {
		if _, err := io.ReadFull(from, header[:]); err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(header[1:]))
		if size > maxFrame {
			return fmt.Errorf("a frame of %d bytes is too large", size)
		}
		if size > cap(payload) {
			payload = make([]byte, size)
		}
		payload = payload[:size]
		if _, err := io.ReadFull(from, payload); err != nil {
			return err
		}
		var err error
		switch kind := frameKind(header[0]); kind {
		case frameMessage:
			return json.Unmarshal(payload, message)
		case frameStdout:
			_, err = stdout.Write(payload)
		case frameStderr:
			_, err = stderr.Write(payload)
		default:
			err = fmt.Errorf("unknown frame %d", kind)
		}
		if err != nil {
			return err
		}
	}
}

// Conn is a connection whose sending half can end first.
type Conn interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Dialer makes a connection to one fixed place.
type Dialer func() (Conn, error)

// splice joins a to a new connection until both directions have ended.
func splice(a Conn, dial Dialer) {
	defer a.Close()
	b, err := dial()
	if err != nil {
		return
	}
	defer b.Close()
	var wg sync.WaitGroup
	wg.Go(func() { relay(a, b) })
	relay(b, a)
	wg.Wait()
}

// relay passes the end of input on. After a failure the other direction may
// still hold an answer, so that is left to end by itself.
func relay(to, from Conn) {
	_, _ = io.Copy(to, from)
	_ = to.CloseWrite()
}
