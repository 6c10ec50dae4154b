package lookup

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// How long replies are kept.
const (
	briefly = time.Hour
	daily   = 24 * time.Hour
	// weekly is for what a commit hash fixes for good. Anything older is swept away.
	weekly = 7 * daily
)

// cacheEntry is the file for one reply, or "" when there is no cache. The cache
// only saves requests, so its failures are ignored.
type cacheEntry string

// A reply is what the cache keeps of an answer.
type reply struct {
	body []byte
	// etag lets GitHub say that nothing has changed, which costs none of the rate limit.
	etag      string
	isMissing bool
}

// missingMark stands in the place of the ETag, on an entry's first line, for a 404.
const missingMark = "404"

// cacheEntry puts the scope in the key, so that what one token saw is never shown to another.
func (c *Client) cacheEntry(r request) cacheEntry {
	if c.CacheDir == "" {
		return ""
	}
	scope := "own " + cmp.Or(c.CacheScope, c.Token)
	if r.isPublic && c.PublicScope != "" {
		scope = "public " + c.PublicScope
	}
	sum := sha256.Sum256([]byte(scope + "\x00" + r.url + "\x00" + string(r.body)))
	name := hex.EncodeToString(sum[:])
	return cacheEntry(filepath.Join(c.CacheDir, "lookup", name[:1], name[1:]))
}

// load also returns a reply that is too old, for its ETag.
func (e cacheEntry) load(keep time.Duration) (_ reply, isFresh bool) {
	info, err := os.Stat(string(e))
	if err != nil {
		return reply{}, false
	}
	data, err := os.ReadFile(string(e))
	etag, body, _ := bytes.Cut(data, []byte("\n"))
	if string(etag) == missingMark {
		return reply{isMissing: true}, time.Since(info.ModTime()) < briefly
	}
	return reply{body: body, etag: string(etag)}, err == nil && time.Since(info.ModTime()) < keep
}

func (e cacheEntry) store(r reply) {
	if r.isMissing {
		r.etag = missingMark
	}
	data := append([]byte(r.etag+"\n"), r.body...)
	dir := filepath.Dir(string(e))
	if e == "" || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	file, err := os.CreateTemp(dir, "new-")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if errors.Join(err, file.Close()) == nil {
		_ = os.Rename(file.Name(), string(e))
	}
	// Sweeping now and then bounds the cache without a cost on every write.
	if rand.N(32) == 0 {
		sweep(dir)
	}
}

func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > weekly {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
