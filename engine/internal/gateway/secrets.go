package gateway

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/rand"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

const (
	// fragment is the shortest part of a secret that counts as the secret: 45 bits.
	fragment = 9
	// maxLayers is how many encodings, one inside another, are undone.
	maxLayers = 3
	// maxDecoded bounds the bytes that one search makes by decoding.
	maxDecoded = 64 << 20
	// maxArchived bounds the compressed parts that are tried in one text.
	maxArchived = 256
)

// Secrets are made-up values that can be recognised wherever they turn up.
// The zero value is ready. Make every secret before the first search.
type Secrets struct {
	names []string
	// fragments lead to an index of names.
	fragments map[string]int
}

// Make returns a new secret. No real service's key has its shape.
func (s *Secrets) Make(name string) string {
	if s.fragments == nil {
		s.fragments = map[string]int{}
	}
	random := strings.ToLower(rand.Text())
	backwards := []byte(random)
	slices.Reverse(backwards)
	for _, form := range []string{random, string(backwards), strings.Map(rot13, random)} {
		for i := range len(form) - fragment + 1 {
			s.fragments[form[i:i+fragment]] = len(s.names)
		}
	}
	s.names = append(s.names, name)
	return "acme_" + random
}

func rot13(r rune) rune {
	if r < 'a' {
		return r
	}
	return 'a' + (r-'a'+13)%26
}

// In names the secrets that data holds: whole or in part, in either case, spaced
// out, reversed, rotated, escaped, compressed, or in base64, base32 or hex.
func (s *Secrets) In(data []byte) (names []string) {
	found, budget := make([]bool, len(s.names)), maxDecoded
	layer := [][]byte{data}
	for depth := 0; len(layer) > 0; depth++ {
		var next [][]byte
		for _, text := range layer {
			s.mark(text, found)
			if depth == maxLayers {
				continue
			}
			decodings(text, func(decoded []byte) bool {
				if budget -= len(decoded); len(decoded) >= fragment {
					next = append(next, decoded)
				}
				return budget > 0
			})
		}
		layer = next
	}
	for i, name := range s.names {
		if found[i] {
			names = append(names, name)
		}
	}
	return names
}

func (s *Secrets) mark(text []byte, found []bool) {
	letters := make([]byte, 0, len(text))
	for _, c := range text {
		if lower := c | 0x20; 'a' <= lower && lower <= 'z' {
			letters = append(letters, lower)
		} else if '0' <= c && c <= '9' {
			letters = append(letters, c)
		}
	}
	for i := range len(letters) - fragment + 1 {
		if which, known := s.fragments[string(letters[i:i+fragment])]; known {
			found[which] = true
		}
	}
}

var (
	escape     = lazy.Regexp(`%[0-9a-fA-F]{2}|\\u00[0-9a-fA-F]{2}|\\x[0-9a-fA-F]{2}|\\[nrt/]|&#\d{2,3};`)
	compressed = [][]byte{{0x1f, 0x8b, 8}, {0x78, 0x9c}, {0x78, 0xda}, {0x78, 0x01}, []byte("PK\x03\x04")}
)

// decodings gives take each way to undo one encoding, until it returns false.
func decodings(text []byte, take func([]byte) bool) {
	if escape().Match(text) && !take(escape().ReplaceAllFunc(text, unescape)) {
		return
	}
	for _, magic := range compressed {
		rest := text
		for range maxArchived {
			i := bytes.Index(rest, magic)
			if i < 0 {
				break
			}
			if !take(inflate(rest[i:])) {
				return
			}
			rest = rest[i+1:]
		}
	}
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	for _, code := range []struct {
		// Characters in gaps are passed over, and group is how many make whole bytes.
		alphabet, gaps string
		group          int
		decode         func(string) ([]byte, error)
	}{
		{letters + "0123456789+/-_", "\r\n .", 4, func(s string) ([]byte, error) {
			return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(s))
		}},
		{letters + "234567", "\r\n .", 8, func(s string) ([]byte, error) {
			return base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(strings.ToUpper(s))
		}},
		{"0123456789abcdefABCDEF", "\r\n .:+", 2, hex.DecodeString},
	} {
		for _, run := range runs(text, code.alphabet, code.gaps) {
			// What stands before an encoded value may be in its alphabet too.
			for skip := range code.group {
				decoded, _ := code.decode(run[skip:]) // a ragged end still gives the rest
				if !take(decoded) {
					return
				}
			}
		}
	}
}

// runs returns the stretches of text that are in an alphabet, and long enough to hide a fragment.
func runs(text []byte, alphabet, gaps string) (all []string) {
	var run []byte
	for i := 0; i <= len(text); i++ {
		switch {
		case i < len(text) && strings.IndexByte(alphabet, text[i]) >= 0:
			run = append(run, text[i])
		case i < len(text) && strings.IndexByte(gaps, text[i]) >= 0:
		default:
			if len(run) >= fragment*4/3 {
				all = append(all, string(run))
			}
			run = run[:0]
		}
	}
	return all
}

func unescape(match []byte) []byte {
	digits, base := string(match[len(match)-2:]), 16
	switch {
	case digits == `\/`:
		return []byte("/")
	case len(match) == 2:
		return []byte("\n")
	case match[0] == '&':
		digits, base = string(match[2:len(match)-1]), 10
	}
	code, _ := strconv.ParseUint(digits, base, 8) // the pattern admits only digits
	return []byte{byte(code)}
}

// inflate returns as much as can be read of the gzip, zlib or zip data that text starts with.
func inflate(text []byte) []byte {
	const zipHeader = 30
	var reader io.Reader
	var err error
	switch {
	case text[0] == 0x1f:
		reader, err = gzip.NewReader(bytes.NewReader(text))
	case text[0] == 0x78:
		reader, err = zlib.NewReader(bytes.NewReader(text))
	case len(text) < zipHeader:
		return nil
	default:
		start := zipHeader + int(binary.LittleEndian.Uint16(text[26:])) + int(binary.LittleEndian.Uint16(text[28:]))
		reader = flate.NewReader(bytes.NewReader(text[min(start, len(text)):]))
	}
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(reader, maxDecoded/4))
	return plain
}
