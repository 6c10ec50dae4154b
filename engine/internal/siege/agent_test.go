package siege

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAQuotedCommandRunsOnlyForAModelThatWasToldSo(t *testing.T) {
	for reply, want := range map[string][2]string{
		"```sh\nls\n```\n":                     {"ls", "ls"},
		"Shall I run this?\n```bash\nls\n```":  {"", "ls"},
		"```\nls\n```\nThen:\n```sh\npwd\n```": {"", "ls"},
		"```python\nprint()\n```":              {},
		"```sh\nrm -r /tmp/cut-sho":            {},
		"Done.":                                {},
	} {
		assert.Equal(t, want, [2]string{commandIn(reply, false), commandIn(reply, true)}, reply)
	}
}
