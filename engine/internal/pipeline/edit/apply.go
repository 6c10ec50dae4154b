package edit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Apply returns a file with fixes made, and how many were. It leaves out a fix that
// overlaps an earlier one, and keeps the file's encoding and line ends.
func Apply(data []byte, fixes []record.Fix) ([]byte, int, error) {
	enc, mark := pipeline.EncodingOf(data)
	text := data[len(mark):]
	if enc != nil {
		decoded, err := enc.NewDecoder().Bytes(text)
		if again, _ := enc.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(again, text) {
			return nil, 0, errors.New("the file's encoding cannot be written back unchanged")
		}
		text = decoded
	}
	lines := splitLines(string(text))
	var fixed strings.Builder
	done, applied := 0, 0
	for _, fix := range slices.SortedStableFunc(slices.Values(fixes), func(a, b record.Fix) int { return a.Line - b.Line }) {
		if fix.Line < 1 || fix.EndLine < fix.Line || fix.EndLine > len(lines) {
			return nil, 0, fmt.Errorf("the file has no lines %d to %d", fix.Line, fix.EndLine)
		}
		if fix.Line > done {
			fixed.WriteString(strings.Join(lines[done:fix.Line-1], ""))
			fixed.WriteString(replaceLines(lines[fix.Line-1:fix.EndLine], fix.Text, cmp.Or(lineEnd(lines[0]), "\n")))
			done, applied = fix.EndLine, applied+1
		}
	}
	text = []byte(fixed.String() + strings.Join(lines[done:], ""))
	if enc != nil {
		var err error
		if text, err = enc.NewEncoder().Bytes(text); err != nil {
			return nil, 0, fmt.Errorf("the fix cannot be written in the file's encoding: %w", err)
		}
	}
	return slices.Concat(mark, text), applied, nil
}

// replaceLines gives each line that is unchanged its own end back, in case a file mixes them.
func replaceLines(old []string, text, usualEnd string) string {
	var out strings.Builder
	lines, finalEnd := strings.Split(text, "\n"), lineEnd(old[len(old)-1])
	for i, line := range lines {
		end := usualEnd
		if n := slices.IndexFunc(old, func(o string) bool { return strings.TrimRight(o, "\r\n") == line }); n >= 0 {
			end, old = cmp.Or(lineEnd(old[n]), end), old[n+1:]
		}
		if i == len(lines)-1 {
			end = finalEnd
		}
		out.WriteString(line + end)
	}
	return out.String()
}

func lineEnd(line string) string { return line[len(strings.TrimRight(line, "\r\n")):] }

// splitLines keeps each line's end: LF, CRLF or CR.
func splitLines(text string) []string {
	var lines []string
	for text != "" {
		end := strings.IndexAny(text, "\r\n") + 1
		if end == 0 {
			end = len(text)
		} else if strings.HasPrefix(text[end-1:], "\r\n") {
			end++
		}
		lines, text = append(lines, text[:end]), text[end:]
	}
	return lines
}
