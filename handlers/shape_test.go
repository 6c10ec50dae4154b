package handlers

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTrimKeepsOnlyWhatIsRead(t *testing.T) {
	payload := `{"action": "opened", "sender": {"login": "a"}, "repository": {"url": "}\"", "owner": {"id": 1, "login": "b"}, "default_branch": "main"}}`
	assert.JSONEq(t, `{"action": "opened", "repository": {"owner": {"login": "b"}, "default_branch": "main"}}`,
		string(shapeOf(reflect.TypeFor[pullRequestEvent]()).trim([]byte(payload))))
}

func FuzzTrimChangesNoEvent(f *testing.F) {
	for _, seed := range []string{
		``, ` null `, `[1]`, `{"number": "1"}`, `{"other": [}`, `{"Number": 1, "number": 2, "\u0061ction": "a\\"}`, `{"changes": {"base": {"a": 1}}}`,
		` { "pull_request" : { "body": "\"{", "head": {"sha": "a"}, "base": null }, "installation": {"id": 1} } `,
	} {
		f.Add([]byte(seed))
	}
	read := shapeOf(reflect.TypeFor[pullRequestEvent]())
	f.Fuzz(func(t *testing.T, payload []byte) {
		var whole, trimmed *pullRequestEvent
		if err := json.Unmarshal(payload, &whole); err == nil {
			assert.NoError(t, json.Unmarshal(read.trim(payload), &trimmed))
			assert.Equal(t, whole, trimmed)
		} else if !json.Valid(payload) {
			assert.Error(t, json.Unmarshal(read.trim(payload), &trimmed))
		}
	})
}
