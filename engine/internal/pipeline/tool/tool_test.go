package tool_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
)

func TestClassify(t *testing.T) {
	for kind, commands := range map[tool.Kind]string{
		tool.Test: `python3.12 -W error -m pytest, uv run --with x coverage run -m unittest, CI=1 npx jest, npm run test:unit, yarn vitest,
			make -C src test, ./gradlew build, cargo +nightly test, node --test, timeout 60 go test ./..., ./scripts/run-tests.sh`,
		tool.Lint:   "ruff check ., pnpm --filter web lint, go vet ./..., pre-commit run -a",
		tool.Format: "black --check ., cargo fmt -- --check, npm run format:check",
		tool.Type:   "poetry run mypy src, npm run typecheck",
		tool.Build:  "go build ./..., make, cmake --build out",
		"": `rm -r test, test -f x, pytest --version, black ., ruff check --fix, npm ci, make clean-test, playwright install,
			pip install pytest, command -v pytest, python -c pytest, sudo, go mod tidy`,
	} {
		for command := range strings.SplitSeq(commands, ",") {
			check, ok := tool.Classify(strings.Fields(command))
			assert.Equal(t, kind, check.Kind, command)
			assert.Equal(t, kind != "", ok, command)
		}
	}
}
