package handlers

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
)

// Anyone can send a payload, and only its end shows whether it is signed. So what is
// beyond a usual size waits on disk, and only signed payloads are read back.
const (
	usualPayloadBytes = 64 << 10
	// maxWaitingBytes and maxLoadedBytes are for all requests together.
	maxWaitingBytes = 256 << 20
	maxLoadedBytes  = maxPayloadBytes
)

var (
	errBusy     = errors.New("too many large payloads are arriving at once")
	errUnsigned = errors.New("the signature is not that of the server's webhook secret")
	errCutShort = errors.New("the payload did not arrive whole")
)

// A receiver reads payloads within the room that all requests share.
type receiver struct{ disk, memory *semaphore.Weighted }

func newReceiver() receiver {
	return receiver{semaphore.NewWeighted(maxWaitingBytes), semaphore.NewWeighted(maxLoadedBytes)}
}

// receive calls use with a payload that one of the secrets has signed.
func (r receiver) receive(ctx context.Context, body io.Reader, signature string, secrets []string, use func(payload io.Reader)) error {
	waiting := &waitingPayload{disk: r.disk}
	defer waiting.close()
	var sums []hash.Hash
	writers := []io.Writer{waiting}
	for _, secret := range secrets {
		sum := hmac.New(sha256.New, []byte(secret))
		sums, writers = append(sums, sum), append(writers, sum)
	}
	if _, err := io.CopyBuffer(io.MultiWriter(writers...), body, make([]byte, 8<<10)); waiting.failure != nil {
		return waiting.failure
	} else if err != nil {
		return errors.Join(errCutShort, err)
	}
	wanted, _ := hex.DecodeString(strings.TrimPrefix(signature, "sha256=")) // its form has been checked
	if !slices.ContainsFunc(sums, func(sum hash.Hash) bool { return hmac.Equal(sum.Sum(nil), wanted) }) {
		return errUnsigned
	}
	if waiting.file == nil {
		use(&waiting.start)
		return nil
	}
	if err := r.memory.Acquire(ctx, waiting.onDisk); err != nil {
		return errBusy
	}
	defer r.memory.Release(waiting.onDisk)
	use(io.MultiReader(&waiting.start, io.NewSectionReader(waiting.file, 0, waiting.onDisk)))
	return nil
}

// A waitingPayload has its start in memory, and the rest in a file with no name.
type waitingPayload struct {
	disk    *semaphore.Weighted
	start   bytes.Buffer
	file    *os.File
	onDisk  int64
	failure error
}

func (p *waitingPayload) Write(data []byte) (written int, err error) {
	if p.file == nil && p.start.Len()+len(data) <= usualPayloadBytes {
		return p.start.Write(data)
	}
	defer func() { p.failure = err }()
	if p.file == nil {
		if p.file, err = os.CreateTemp("", "pipeproof-webhook-"); err != nil {
			return 0, err
		}
		if err := os.Remove(p.file.Name()); err != nil {
			return 0, err
		}
	}
	if !p.disk.TryAcquire(int64(len(data))) {
		return 0, errBusy
	}
	p.onDisk += int64(len(data))
	return p.file.Write(data)
}

func (p *waitingPayload) close() {
	if p.file != nil {
		_ = p.file.Close() // nothing of it is kept
		p.disk.Release(p.onDisk)
	}
}
