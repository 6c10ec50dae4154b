package verify

import (
	"path"
	"slices"
	"strings"
)

// IsTest reports whether a file is a test or belongs to tests, by its name and its folders.
func IsTest(name string) bool {
	folders := strings.Split(path.Dir(name), "/")
	return matchesAny(path.Base(name), "test_* test.* tests.* *_test.* *_tests.* *.test.* *.spec.* *Test.java *Tests.java *IT.java Test*.java *.snap *.golden") ||
		slices.ContainsFunc(folders, func(folder string) bool {
			return matchesAny(folder, "test tests __tests__ __mocks__ __snapshots__ spec testdata")
		})
}

// IsSetup reports whether a file decides what is checked, and how: a workflow, the
// settings of a test runner or linter, or a module that would take a runner's place.
func IsSetup(name string) bool {
	return strings.HasPrefix(name, ".github/") || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return matchesAny(part, `.git .gitlab-ci.yml .gitattributes .gitmodules .mvn .cargo .npmrc .pre-commit-config.yaml Makefile GNUmakefile
			justfile Justfile Taskfile.* .ignore .*ignore pylintrc mypy.py flake8.py ruff.py black.py pylint.py pyright.py coverage.py
			conftest.py sitecustomize* usercustomize* *.pth *.pyc pytest pytest.py _pytest unittest unittest.py doctest.py pytest.ini .pytest.ini tox.ini noxfile.py
			.coveragerc .flake8 .pylintrc ruff.toml .ruff.toml mypy.ini .mypy.ini pyrightconfig.json .golangci.* clippy.toml rustfmt.toml .rustfmt.toml
			jest.config.* jest.setup.* vitest.config.* vitest.setup.* .mocharc* playwright.config.* eslint.config.* .eslintrc*
			.prettierrc* prettier.config.* biome.json* tsconfig*.json junit-platform.properties`)
	})
}

func matchesAny(name, patterns string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}
