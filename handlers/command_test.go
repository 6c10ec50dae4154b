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
		if task, ok := readCommand(body); ok {
			require.True(t, strings.HasPrefix(strings.TrimSpace(body), "/pipeproof"))
			require.NotContains(t, task, "`")
		}
	})
}
