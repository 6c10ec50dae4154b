package ecosystem

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func rolesOf(name string) (roles []string) {
	for _, role := range []struct {
		name  string
		holds func(string) bool
	}{
		{"source", IsSource},
		{"test", IsTest},
		{"pipeline", IsPipeline},
		{"settings", IsSettings},
		{"script", IsScript},
		{"dependencies", ListsDependencies},
		{"decides", DecidesChecks},
	} {
		if role.holds(name) {
			roles = append(roles, role.name)
		}
	}
	return roles
}

func TestTheRolesOfAPath(t *testing.T) {
	for want, names := range map[string]Words{
		"":                             "README.md docs/requirements.md .github/CODEOWNERS notes.txt",
		"source":                       "a.go src/lib.rs web/app.tsx contest.py src/main/java/Latest.java",
		"source test":                  "a_test.go tests/helpers.py web/__tests__/a.js web/a.spec.ts src/SumTest.java",
		"test":                         "testdata/in.txt out.golden app/SumTest.kt spec/a_spec.rb",
		"pipeline decides":             ".github/workflows/ci.yml .github/pipeproof.yml",
		"settings decides":             "makefile Makefile GNUmakefile JUSTFILE tox.toml .mvn/maven.config web/.npmrc .cargo/config.toml .flake8 mypy.ini",
		"source settings decides":      "eslint.config.mjs noxfile.py vite.config.ts pytest/__main__.py",
		"source test settings decides": "conftest.py",
		"script decides":               "ci/run.sh rules.mk gradlew",
		"dependencies decides":         "go.mod a/package.json requirements-dev.txt requirements/base.in build.gradle.kts Cargo.toml",
		"dependencies":                 "go.sum Cargo.lock pnpm-lock.yaml flake.lock",
	} {
		for _, name := range names.List() {
			assert.Equal(t, want, strings.Join(rolesOf(name), " "), name)
		}
	}
}
