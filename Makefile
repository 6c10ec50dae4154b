export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The linter's cache holds absolute paths. Shared with a checkout that has been deleted, it
# reports that checkout's files and cannot read their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.PHONY: build guest demo test test-languages test-heavy lint bench soak fuzz dist

build:
	go build -o bin/pipeproof ./cmd/pipeproof

# On macOS, containers run this Linux program as their first process.
guest:
	CGO_ENABLED=0 GOOS=linux go build -o bin/pipeproof-guest ./sandbox/internal/guest/standalone

demo:
	@.ci/setup demo
	@$(MAKE) --no-print-directory build
	bin/pipeproof demo

test:
	@.ci/setup test
	go test -timeout 30m ./...

# The heavy cases that compile Rust or Java, or install Jest.
test-languages:
	@.ci/setup test
	go test -timeout 30m -tags heavy -run 'HeavyRepairs/(cargo|rust|java|maven|jest)|HeavyAttacks/./(cargo|rust|java|maven|jest)|HeavyRuns/./(cargo|rust|java|maven|jest)' ./engine
	go test -timeout 30m -tags heavy -run 'HeavyCount/(cargo|jest|maven|mocha|vitest)' ./engine/internal/testcount

# The tests that need large tools, or minutes of their own.
test-heavy:
	@.ci/setup heavy
	go test -timeout 30m -tags heavy -run Heavy ./...

# The import rules are depguard's, in .golangci.yml.
lint:
	@.ci/setup lint
	go build ./...
	go vet -tags heavy ./...
	golangci-lint run ./...
	.ci/api
	shellcheck .ci/api .ci/run .ci/setup .ci/dist .ci/fuzz $$(git ls-files '*.sh')
	ruff check --no-cache --select E,F,B,I,UP --line-length 120 $$(git ls-files '*.py')
	mypy --strict --cache-dir /dev/null $$(git ls-files '*.py')
	.tools/node_modules/.bin/eslint --config .ci/eslint.config.cjs $$(git ls-files '*.cjs' '*.mjs')
	.tools/node_modules/.bin/tsc --noEmit --allowJs --strict --skipLibCheck --target es2022 --module node16 \
		--typeRoots .tools/node_modules/@types $$(git ls-files 'engine/*.cjs')
	.tools/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --skipLibCheck --target es2022 --module es2022 \
		--moduleResolution bundler $$(git ls-files 'app/*.mjs')

# BENCH names the groups to run. Empty runs them all.
bench: build
	@.ci/setup bench
	go run ./cmd/bench $(BENCH)

# `make test` runs a short one.
soak:
	@.ci/setup test
	go test -count=1 -timeout 60m -v -run 'TestSoak$$' ./cmd/pipeproof -soak.events 2000 -soak.repositories 50 -soak.faults 25

fuzz:
	.ci/fuzz

dist:
	@.ci/dist
