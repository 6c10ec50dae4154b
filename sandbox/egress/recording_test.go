package egress

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplayNeedsNoUpstream(t *testing.T) {
	var count atomic.Int32
	w := newWorld(t, allow("example.com"), func(res http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/missing" {
			res.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(res, "answer %d for %s", count.Add(1), req.Header.Get("Accept"))
	})
	recording := w.recording()
	recorder := w.visit(recording, Record)
	assert.Equal(t, "answer 1 for ", recorder.body("https://example.com/a"))
	assert.Equal(t, "answer 1 for ", recorder.body("https://EXAMPLE.com.:443/a"), "the first answer stands")
	assert.Equal(t, "answer 2 for json", recorder.body("https://example.com/a", "Accept", "json"))
	assert.Equal(t, "answer 3 for ", recorder.body("http://example.com/a"))
	recorder.get("https://example.com/missing")
	require.NoError(t, recorder.Close())

	replayer := w.visit(recording, Replay)
	assert.Equal(t, "answer 2 for json", replayer.body("https://example.com/a", "Accept", "json"))
	status, _ := replayer.get("https://example.com/missing")
	assert.Equal(t, http.StatusNotFound, status)
	replayer.refuses("https://example.com/new", NotRecorded)
	assert.Equal(t, []Refusal{{Host: "example.com", Reason: NotRecorded, URL: "https://example.com/new"}}, replayer.Refused())
	assert.Equal(t, Request{Method: "GET", URL: "https://example.com/a", Host: "example.com", Status: 200, Source: FromRecording}, replayer.Requests()[0])

	w.visit(w.recording(), Replay).refuses("https://example.com/a", NotRecorded)
	assert.Len(t, w.requests(), 4)
}

func TestPassingFailuresAreNotRecorded(t *testing.T) {
	var count atomic.Int32
	w := newWorld(t, allow("example.com", "dead.example.com"), func(res http.ResponseWriter, _ *http.Request) {
		switch count.Add(1) {
		case 1:
			res.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			_, _ = io.WriteString(res, "half")
			_ = http.NewResponseController(res).Flush()
			panic(http.ErrAbortHandler)
		default:
			_, _ = io.WriteString(res, "whole")
		}
	})
	w.addresses["dead.example.com"] = "no address"
	v := w.visit(w.recording(), Record)
	status, _ := v.get("https://example.com/")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	_, _, err := v.try(http.MethodGet, "https://example.com/", "")
	require.Error(t, err, "a body cut short upstream must not look whole")
	assert.Equal(t, "whole", v.body("https://example.com/"))

	v.refuses("https://dead.example.com/", Unreachable)
	require.Len(t, v.Refused(), 2)
	assert.Contains(t, v.Refused()[1].Detail, "no address")
}

func TestConcurrentRequestsShareOneDownload(t *testing.T) {
	content := strings.Repeat("0123456789", 300_000)
	w := newWorld(t, allow("example.com"), func(res http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(res, content) })
	v := w.visit(w.recording(), Record)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			_, body, err := v.try(http.MethodGet, "https://example.com/big", "")
			assert.NoError(t, err)
			assert.True(t, body == content)
		})
	}
	assert.Equal(t, "2345", v.body("https://example.com/big", "Range", "bytes=12-15", "Accept-Encoding", "gzip"))
	wg.Wait()
	require.Len(t, w.requests(), 1)
	assert.Empty(t, w.requests()[0].Header.Get("Range"))
}

func TestARunHasADownloadCap(t *testing.T) {
	w := newWorld(t, allow("example.com"), func(res http.ResponseWriter, _ *http.Request) { _, _ = res.Write(make([]byte, 1<<20)) })
	recording := w.recording()
	recording.room.Store(100_000)
	v := w.visit(recording, Record)
	_, _, err := v.try(http.MethodGet, "https://example.com/", "")
	require.Error(t, err)
	require.Len(t, v.Refused(), 1)
	assert.Equal(t, TooLarge, v.Refused()[0].Reason)
}

func TestOnlyReleasedFilesAreSharedBetweenRuns(t *testing.T) {
	opts := Options{Dir: t.TempDir(), Allow: []string{"example.com"}}
	shared := map[string]bool{
		"https://npm.example.com/left-pad/-/left-pad-1.0.0.tgz": true,
		"https://go.example.com/m/@v/v1.0.0.zip":                true,
		"https://npm.example.com/left-pad":                      false,
		"https://go.example.com/m/@v/main.zip":                  false,
		"https://example.com/left-pad/-/left-pad-1.0.0.tgz":     false,
	}
	var second *visitor
	for range 2 {
		w := newWorld(t, opts, echoURL)
		w.configure(map[string]string{"npm_config_registry": "https://npm.example.com", "GOPROXY": "https://go.example.com"})
		second = w.visit(w.recording(), Record)
		for address := range shared {
			assert.Equal(t, address, "https://"+second.body(address))
		}
		require.NoError(t, w.proxy.Close())
	}
	require.Len(t, second.Requests(), len(shared))
	for _, request := range second.Requests() {
		assert.Equal(t, shared[request.URL], request.Source == FromShared, request.URL)
	}
	w := newWorld(t, opts, echoURL)
	w.visit(w.recording(), Record).refuses("https://go.example.com/m/@v/v1.0.0.zip", NotAllowed)
}

func TestSharedFilesAreEvictedSafely(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"example.com"}, CacheBytes: 25_000}, func(res http.ResponseWriter, _ *http.Request) {
		_, _ = res.Write(make([]byte, 10_000))
	})
	w.configure(map[string]string{"npm_config_registry": "https://npm.example.com"})
	tarball := func(n int) string { return fmt.Sprintf("https://npm.example.com/p/-/p-%d.tgz", n) }
	download := func(n int) Source {
		recording := w.recording()
		defer recording.Close()
		v := w.visit(recording, Record)
		assert.Len(t, v.body(tarball(n)), 10_000)
		return v.Requests()[0].Source
	}
	download(0)
	inUse := w.recording()
	w.visit(inUse, Record).body(tarball(0))
	for n := range 3 {
		download(n + 1)
	}
	assert.Equal(t, FromShared, download(3))
	assert.Equal(t, FromUpstream, download(0))
	assert.Len(t, w.visit(inUse, Replay).body(tarball(0)), 10_000)

	files, err := filepath.Glob(filepath.Join(w.proxy.shared.dir, "*"))
	require.NoError(t, err)
	require.Len(t, files, 2)
	for _, file := range files {
		require.NoError(t, os.Truncate(file, 5000))
	}
	assert.Equal(t, FromUpstream, download(0), "a file that a crash cut short")
}

func TestTheHostReadsThroughTheSameRecording(t *testing.T) {
	w := newWorld(t, allow("example.com"), func(res http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(res, "for "+req.Header.Get("Authorization"))
	})
	recording := w.recording()
	v := w.visit(recording, Record, Fault{Kind: FaultReset, Times: -1})
	host := &visitor{t: t, client: &http.Client{Transport: v.Session}}
	assert.Equal(t, "for ", host.body("https://example.com/public", "Accept-Encoding", "gzip"))
	assert.Equal(t, "for token", host.body("https://example.com/private", "Accept-Encoding", "gzip", "Authorization", "token"))
	_, _, err := host.try(http.MethodGet, "https://other.example.com/", "")
	var refusal *Refusal
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, NotAllowed, refusal.Reason)

	job := w.visit(recording, Replay)
	assert.Equal(t, "for ", job.body("https://example.com/public"))
	status, _ := job.get("https://example.com/private", "Authorization", "token")
	assert.Equal(t, http.StatusForbidden, status)
}

func TestCloseLeavesOnlyWhatLasts(t *testing.T) {
	// A socket's address is shorter than this folder's name.
	opts := Options{Dir: filepath.Join(t.TempDir(), strings.Repeat("d", 120)), Allow: []string{"example.com"}}
	crashed := filepath.Join(opts.Dir, "recordings", "crashed", "1")
	require.NoError(t, os.MkdirAll(crashed, 0o700))
	w := newWorld(t, opts, echoURL)
	recording := w.recording()
	v := w.visit(recording, Record)
	v.body("https://example.com/")
	require.NoError(t, w.proxy.Close())

	left, err := os.ReadDir(filepath.Join(opts.Dir, "recordings"))
	require.NoError(t, err)
	assert.Empty(t, left)
	_, _, err = v.try(http.MethodGet, "https://example.com/", "")
	require.Error(t, err)
	_, err = recording.Open(Record)
	require.ErrorIs(t, err, errClosed)
	assert.Equal(t, w.proxy.CABundle(), newWorld(t, opts, echoURL).proxy.CABundle())
}

func FuzzReadTrailer(f *testing.F) {
	f.Add([]byte("body{\"Status\":200}\x00\x00\x00\x00\x00\x00\x00\x04"))
	f.Fuzz(func(t *testing.T, content []byte) {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		if size, err := readTrailer(path, &head{}); err == nil {
			assert.True(t, size >= 0 && size < int64(len(content)))
		}
	})
}
