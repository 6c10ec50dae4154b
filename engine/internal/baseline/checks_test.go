package baseline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// chain returns calls of which each made the next.
func chain(commands ...string) (calls []*watch.Call) {
	var parent *watch.Call
	for _, command := range commands {
		parent = &watch.Call{Argv: strings.Fields(command), Parent: parent}
		calls = append(calls, parent)
	}
	return calls
}

func TestTheCheckIsTheToolBehindTheLaunchers(t *testing.T) {
	for want, calls := range map[string][]*watch.Call{
		"pytest -q":     chain("make test", "tox", "python -m pytest -q"),
		"jest --ci":     chain("npm test", "node /w/node_modules/.bin/jest --ci"),
		"go test ./...": chain("./scripts/test.sh", "go test ./...", "go build ./testdata/tool"),
		"ctest":         chain("make configure test", "ctest"),
		"make test":     chain("make test", "cc -o unit unit.c"),
	} {
		checks := ChecksAmong(calls)
		if assert.Len(t, checks, 1, want) {
			assert.Equal(t, want, checks[0].String())
		}
	}
}
