// Package mux carries many streams over one connection, with bounded memory
// whatever the peer sends.
//
// Libraries for this import net. Go initialises that package after nearly all
// others, so the guest would pay for every init in the binary at each start.
package mux

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

const (
	// window is how much of one stream may be sent and not yet read.
	window = 256 << 10
	// Writers wait above busyQueue. Only a peer that talks and never listens can reach maxQueue.
	busyQueue, maxQueue = 1 << 20, 4 << 20
	backlog             = 1024
)

// ErrClosed means that the stream or its connection has been closed.
var ErrClosed = errors.New("the stream is closed")

// A frame is a kind, a stream's id and a size. Only kindData has that many bytes after it.
const (
	kindOpen byte = iota
	kindData
	kindCredit // the peer may send size more bytes
	kindEnd    // no more data, but still reading
	kindClose

	headerSize = 9
)

// Session is one end of a connection.
type Session struct {
	conn     io.ReadWriteCloser
	incoming chan *Stream

	mu      sync.Mutex
	changed *sync.Cond
	streams map[uint32]*Stream
	nextID  uint32
	queue   []byte
	closed  bool
}

// New takes over conn. Exactly one of the two ends must be first.
func New(conn io.ReadWriteCloser, first bool) *Session {
	s := &Session{conn: conn, incoming: make(chan *Stream, backlog), streams: map[uint32]*Stream{}}
	s.changed = sync.NewCond(&s.mu)
	if first {
		s.nextID = 1
	}
	go s.receive()
	go s.transmit()
	return s
}

// Open starts a stream. It never blocks, and on a closed session the stream's calls fail.
func (s *Session) Open() *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	stream := s.add(s.nextID)
	s.nextID += 2
	s.send(kindOpen, stream.id, 0, nil)
	return stream
}

// Incoming yields the streams that the peer opens, until the session ends.
func (s *Session) Incoming() <-chan *Stream { return s.incoming }

// Close ends every stream. What has arrived can still be read.
func (s *Session) Close() error {
	s.mu.Lock()
	s.closed = true
	s.changed.Broadcast()
	s.mu.Unlock()
	return s.conn.Close()
}

// Closed reports whether either end has closed the session.
func (s *Session) Closed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *Session) add(id uint32) *Stream {
	s.streams[id] = &Stream{session: s, id: id, credit: window}
	return s.streams[id]
}

// send queues a frame. The caller holds the lock.
func (s *Session) send(kind byte, id uint32, size int, data []byte) {
	if !s.closed {
		s.queue = binary.BigEndian.AppendUint32(append(s.queue, kind), id)
		s.queue = append(binary.BigEndian.AppendUint32(s.queue, uint32(size)), data...)
	}
	s.changed.Broadcast()
}

func (s *Session) transmit() {
	defer s.Close()
	var batch []byte
	for {
		s.mu.Lock()
		for len(s.queue) == 0 && !s.closed {
			s.changed.Wait()
		}
		batch, s.queue = s.queue, batch[:0]
		s.changed.Broadcast()
		s.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if _, err := s.conn.Write(batch); err != nil {
			return
		}
	}
}

func (s *Session) receive() {
	defer close(s.incoming)
	defer s.Close()
	from := bufio.NewReader(s.conn)
	var header [headerSize]byte
	var data bytes.Buffer
	for {
		if _, err := io.ReadFull(from, header[:]); err != nil {
			return
		}
		kind, id, size := header[0], binary.BigEndian.Uint32(header[1:]), binary.BigEndian.Uint32(header[5:])
		if data.Reset(); size > window {
			return
		}
		if kind == kindData {
			if _, err := io.CopyN(&data, from, int64(size)); err != nil {
				return
			}
		}
		if !s.apply(kind, id, int(size), data.Bytes()) {
			return
		}
	}
}

// apply reports whether the frame kept to the protocol.
func (s *Session) apply(kind byte, id uint32, size int, data []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	stream := s.streams[id]
	switch {
	case kind > kindClose || len(s.queue) > maxQueue:
		return false
	case kind == kindOpen:
		if stream != nil || id%2 == s.nextID%2 || len(s.incoming) == backlog {
			return false
		}
		s.incoming <- s.add(id)
	case stream == nil: // closed at this end already
	case kind == kindData:
		stream.unread.Write(data)
		return stream.unread.Len() <= window
	case kind == kindCredit:
		stream.credit += size
		return stream.credit <= window
	default:
		stream.ended, stream.unheard = true, stream.unheard || kind == kindClose
	}
	return true
}

// Stream is a two-way stream of bytes. The session's lock guards its fields.
type Stream struct {
	session *Session
	id      uint32
	unread  bytes.Buffer
	// credit is how much may be sent, and owed how much was read without telling the peer.
	credit, owed int
	// ended says that the peer sends no more, and unheard that it reads no more.
	ended, unheard, closed bool
}

func (t *Stream) Read(p []byte) (int, error) {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	for t.unread.Len() == 0 && !t.ended && !t.closed && !s.closed {
		s.changed.Wait()
	}
	cutShort := t.unread.Len() == 0 && !t.ended
	if t.closed || cutShort {
		return 0, ErrClosed
	}
	n, err := t.unread.Read(p)
	t.owed += n
	if t.owed >= window/2 {
		s.send(kindCredit, t.id, t.owed, nil)
		t.owed = 0
	}
	return n, err
}

func (t *Stream) Write(p []byte) (written int, err error) {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	for written < len(p) {
		if t.unheard || t.closed || s.closed {
			return written, ErrClosed
		}
		if t.credit == 0 || len(s.queue) > busyQueue {
			s.changed.Wait()
			continue
		}
		n := min(len(p)-written, t.credit)
		s.send(kindData, t.id, n, p[written:written+n])
		t.credit, written = t.credit-n, written+n
	}
	return written, nil
}

// CloseWrite gives the peer the end of its input.
func (t *Stream) CloseWrite() error {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	t.session.send(kindEnd, t.id, 0, nil)
	return nil
}

// Close interrupts calls at this end and frees the stream. The peer still gets what was written.
func (t *Stream) Close() error {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !t.closed {
		t.closed = true
		delete(s.streams, t.id)
		s.send(kindClose, t.id, 0, nil)
	}
	return nil
}
