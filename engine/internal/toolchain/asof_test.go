package toolchain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAliasMeansWhatItMeantThen(t *testing.T) {
	then := time.Date(2024, time.January, 10, 0, 0, 0, 0, time.UTC)
	for tool, line := range map[Tool]string{Go: "1.21.0", Python: "3.12.0", Node: "21.0.0", Java: "21.0.0", Rust: "1.75.0"} {
		assert.Equal(t, line, recipes[tool].lineAt(then).String(), tool)
	}
	assert.Equal(t, "20", nodeAlias("lts/*", then))

	var offered []Toolchain
	for _, version := range []string{"1.20.3", "1.21.9", "1.22.1"} {
		offered = append(offered, Toolchain{Tool: Go, Version: parseVersion(version)})
	}
	for alias, version := range map[string]string{"stable": "1.21.9", "oldstable": "1.20.3", "1.x": "1.21.9"} {
		want := parseRequest(Go, alias)
		want.ceiling = recipes[Go].lineAt(then)
		best, _ := want.best(offered)
		assert.Equal(t, version, best.Version.String(), alias)
	}
}
