package guest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The words are "A=1" and "go test", in base64.
const oneProgram = `{"Env":"QT0xAA=="}` + "\n" + `{"Program":{"Parent":-1,"Args":"Z28AdGVzdAA="}}` + "\n"

func TestATraceThatPointsOutsideItselfIsRefused(t *testing.T) {
	trace, err := parseTrace([]byte(oneProgram))
	require.NoError(t, err)
	assert.Equal(t, []string{"go", "test"}, trace.Programs[0].Args)
	assert.Equal(t, []string{"A=1"}, trace.Programs[0].Env)

	for _, program := range []string{`{"Parent":1,"Args":"AA=="}`, `{"Parent":-2,"Args":"AA=="}`, `{"Env":1,"Args":"AA=="}`, `{}`} {
		_, err := parseTrace([]byte(oneProgram + `{"Program":` + program + "}\n"))
		assert.ErrorIs(t, err, errBadTrace, program)
	}
}

func FuzzTrace(f *testing.F) {
	f.Add([]byte(oneProgram + `{"Opened":"YQ=="}` + "\n" + `{"Missed":"why"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		trace, _ := parseTrace(data)
		for i, program := range trace.Programs {
			require.Less(t, program.Parent, i)
			require.NotEmpty(t, program.Args)
		}
	})
}
