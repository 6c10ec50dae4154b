// Package recordtest helps this module's tests of stored records. It promises no stable API.
package recordtest

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Keeps checks that a value which was read from stored JSON still holds all of it. It may hold more.
func Keeps(t *testing.T, stored []byte, read any) {
	t.Helper()
	written, err := json.Marshal(read)
	require.NoError(t, err)
	var before, after any
	require.NoError(t, json.Unmarshal(stored, &before))
	require.NoError(t, json.Unmarshal(written, &after))
	keeps(t, "", before, after)
}

func keeps(t *testing.T, path string, before, after any) {
	switch before := before.(type) {
	case map[string]any:
		fields, _ := after.(map[string]any)
		for name, value := range before {
			keeps(t, path+"."+name, value, fields[name])
		}
	case []any:
		items, _ := after.([]any)
		require.Len(t, items, len(before), path)
		for i, item := range before {
			keeps(t, fmt.Sprint(path, ".", i), item, items[i])
		}
	default:
		assert.Equal(t, before, after, path)
	}
}
