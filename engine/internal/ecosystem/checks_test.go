package ecosystem_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

func TestClassify(t *testing.T) {
	for kind, commands := range map[ecosystem.Kind]string{
		ecosystem.Test: `python3.12 -W error -m pytest, uv run --with x coverage run -m unittest, CI=1 npx jest, npm run test:unit, yarn vitest,
			make -C src test, ./gradlew build, mvn -B clean install, uv tool run pytest, python manage.py test, cargo +nightly test, node --test, timeout 60 go test ./..., ./scripts/run-tests.sh,
			go -C tool test ./..., npm -w x test, pnpm --filter exec test, conda run -n run pytest`,
		ecosystem.Lint:   "ruff check ., pnpm --filter web lint, go vet ./..., pre-commit run -a",
		ecosystem.Format: "black --check ., cargo fmt -- --check, npm run format:check, clang-format --dry-run --Werror a.c",
		ecosystem.Type:   "poetry run mypy src, npm run typecheck",
		ecosystem.Build:  "go build ./..., make, cmake --build out",
		"": `rm -r test, test -f x, pytest --version, black ., ruff check --fix, npm ci, make clean-test, playwright install,
			pip install pytest, command -v pytest, python -c pytest, sudo, go mod tidy`,
	} {
		for command := range strings.SplitSeq(commands, ",") {
			check, ok := ecosystem.Classify(strings.Fields(command))
			assert.Equal(t, kind, check.Kind, command)
			assert.Equal(t, kind != "", ok, command)
		}
	}
}
