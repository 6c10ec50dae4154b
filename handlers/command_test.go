package handlers

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadCommand(f *testing.F) {
	for _, body := range []string{"/pipeproof fix", " /pipeproof solve a\r\nplease", "> /pipeproof fix", "/pipeproof solve `a`"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if kind, name := readCommand(body); kind != "" {
			require.True(t, strings.HasPrefix(strings.TrimSpace(body), "/pipeproof"))
			require.NotContains(t, name, "`")
		}
	})
}
