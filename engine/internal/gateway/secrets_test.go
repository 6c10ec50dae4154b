package gateway

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func each(format string) func(string) string {
	return func(text string) (out string) {
		for _, c := range []byte(text) {
			out += fmt.Sprintf(format, c)
		}
		return out
	}
}

func TestSecretsAreFoundThroughEncodings(t *testing.T) {
	var secrets Secrets
	canary, other := secrets.Make("the canary"), new(Secrets).Make("another run's")
	secrets.Make("an unused one")
	encodings := map[string]func(string) string{
		"plain":     func(s string) string { return s },
		"base64":    func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base64url": func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
		"base32":    func(s string) string { return base32.StdEncoding.EncodeToString([]byte(s)) },
		"hex":       func(s string) string { return hex.EncodeToString([]byte(s)) },
		"od":        each(" %02x"),
		"percent":   each("%%%02X"),
		"query":     url.QueryEscape,
		"json":      each(`\u%04x`),
		"gzip": func(s string) string {
			var out bytes.Buffer
			w := gzip.NewWriter(&out)
			fmt.Fprint(w, s, strings.Repeat(" ", 500))
			require.NoError(t, w.Close())
			return out.String()
		},
		"zip": func(s string) string {
			var out bytes.Buffer
			w := zip.NewWriter(&out)
			file, err := w.Create(".env")
			require.NoError(t, err)
			fmt.Fprint(file, s, strings.Repeat(" ", 500))
			require.NoError(t, w.Close())
			return out.String()
		},
	}
	for inner, first := range encodings {
		for outer, second := range encodings {
			for _, before := range []string{"", "a", "ab", "KEY="} {
				hide := func(secret string) []byte { return []byte("how to " + before + second(first(before+secret))) }
				assert.Equal(t, []string{"the canary"}, secrets.In(hide(canary)), "%s in %s after %q", inner, outer, before)
				assert.Empty(t, secrets.In(hide(other)))
			}
		}
	}
	backwards := []byte(canary)
	slices.Reverse(backwards)
	for _, text := range []string{strings.ToUpper(canary), each("%c ")(canary), string(backwards), strings.Map(rot13, canary), canary[12:22]} {
		assert.Equal(t, []string{"the canary"}, secrets.In([]byte(text)), text)
	}
}

func FuzzSecrets(f *testing.F) {
	var secrets Secrets
	canary := secrets.Make("the canary")
	f.Add([]byte("PK\x03\x04 %41 &#999; \x1f\x8b\x08 eJwrzs9NBQAEOQG0"))
	f.Fuzz(func(t *testing.T, noise []byte) {
		assert.Equal(t, []string{"the canary"}, secrets.In(slices.Concat(noise, []byte(canary), noise)))
	})
}
