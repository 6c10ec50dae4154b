package bounded

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadStopsJustPastItsLimit(t *testing.T) {
	data, err := Read(strings.NewReader(strings.Repeat("a", 1<<10)), 1<<10)
	require.NoError(t, err)
	assert.Len(t, data, 1<<10)
	_, err = Read(strings.NewReader(strings.Repeat("a", 1<<10+1)), 1<<10)
	assert.ErrorContains(t, err, "limit of 1 KiB")
}

func measure(value any) (entries, values int) {
	children, _ := value.([]any)
	entries = len(children)
	object, _ := value.(map[string]any)
	for _, member := range object {
		children = append(children, member)
	}
	for _, child := range children {
		e, v := measure(child)
		entries, values = entries+e, values+v+1
	}
	return entries, values
}

func FuzzCountJSON(f *testing.F) {
	for _, seed := range []string{`[]`, `[[{}], [ ], 1]`, `{"a,[": ["\\", "\",", {"b": null}], "c": {}}`, `]],"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		count := CountJSON(data)
		var value any
		if json.Unmarshal(data, &value) != nil {
			return
		}
		// Decoding drops repeated keys, so only the text that is written again must count exactly.
		entries, values := measure(value)
		assert.GreaterOrEqual(t, count.Values, values)
		data, _ = json.MarshalIndent(value, "", "")
		count = CountJSON(data)
		assert.Equal(t, []int{entries, values}, []int{count.Entries, count.Values})
		for limit, want := range map[int]error{entries: nil, entries - 1: ErrEntries} {
			_, err := io.ReadAll(Entries(iotest.OneByteReader(bytes.NewReader(data)), limit))
			assert.ErrorIs(t, err, want)
		}
	})
}
