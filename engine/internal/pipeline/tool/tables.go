package tool

import "strings"

// programs check code whatever their arguments.
var programs = byName(map[Kind]string{
	Test: `pytest,py.test,unittest,nose2,nosetests,tox,nox,behave,trial,jest,vitest,mocha,ava,tap,jasmine,karma,uvu,borp,
		gotestsum,ginkgo,ctest,rspec,cucumber,phpunit,pest,bats,prove`,
	Lint: `flake8,pylint,pycodestyle,pyflakes,pydocstyle,eslint,oxlint,stylelint,standard,xo,staticcheck,revive,errcheck,
		shellcheck,hadolint,yamllint,actionlint,markdownlint,markdownlint-cli2,rubocop,phpcs,swiftlint,ktlint,tflint,codespell`,
	Type: `mypy,pyright,basedpyright,pytype,tsc,vue-tsc,svelte-check,phpstan,psalm`,
})

// subcommands check code, though other uses of their programs do not.
var subcommands = byName(map[Kind]string{
	Test: `go test,cargo test,cargo t,cargo nextest,cargo llvm-cov,cargo tarpaulin,cross test,dotnet test,swift test,mix test,
		deno test,bazel test,bazelisk test,playwright test,cypress run,flutter test,dart test,hatch test,meson test,
		stack test,cabal test,ng test,rails test,lein test,react-scripts test`,
	Lint: `go vet,golangci-lint run,cargo clippy,ruff check,ruff .,pre-commit run,prek run,biome check,biome ci,biome lint,
		deno lint,next lint,buf lint,helm lint,terraform validate,flutter analyze,dart analyze,mix credo`,
	Type: `cargo check,deno check,ty check,pyrefly check,flow check`,
	Build: `go build,cargo build,cross build,dotnet build,swift build,bazel build,bazelisk build,mix compile,meson compile,
		vite build,next build,zig build`,
})

// formatters check only when given one of these flags. Otherwise they rewrite files.
var formatters = map[string][]string{
	"black":         {"--check"},
	"isort":         {"--check", "--check-only", "-c"},
	"prettier":      {"--check", "-c", "--list-different", "-l"},
	"gofmt":         {"-l", "-d"},
	"gofumpt":       {"-l", "-d"},
	"goimports":     {"-l", "-d"},
	"rustfmt":       {"--check"},
	"clang-format":  {"--Werror", "-Werror"},
	"shfmt":         {"-d", "--diff"},
	"ruff format":   {"--check", "--diff"},
	"cargo fmt":     {"--check"},
	"deno fmt":      {"--check"},
	"terraform fmt": {"-check"},
	"dotnet format": {"--verify-no-changes"},
	"mix format":    {"--check-formatted"},
}

// launchers run another command after one of these words.
var launchers = map[string][]string{
	"uv": {"run", "tool"}, "poetry": {"run"}, "pipenv": {"run"}, "pdm": {"run"}, "hatch": {"run"}, "rye": {"run"},
	"pipx": {"run"}, "pixi": {"run"}, "conda": {"run"}, "mamba": {"run"}, "micromamba": {"run"}, "coverage": {"run"},
	"bundle": {"exec"}, "npm": {"exec", "x"}, "pnpm": {"exec", "dlx"}, "yarn": {"exec", "dlx"}, "bun": {"x"},
	"go": {"tool"}, "mise": {"exec", "x"},
}

// valueFlags are the flags whose value is the next argument.
var valueFlags = fields(map[string]string{
	"sudo": "-u -g", "env": "-u -C", "nice": "-n", "timeout": "-k -s --signal --kill-after", "xvfb-run": "-s -n --server-args",
	"python": "-W -X", "bash": "-o", "coverage": "--source --rcfile --data-file --include --omit", "pipx": "--spec",
	"uv":    "--with --with-requirements --python -p --group --only-group --extra --package --project --directory --env-file --from",
	"uvx":   "--with --python -p --from",
	"conda": "-n --name -p", "mamba": "-n --name -p", "micromamba": "-n --name -p", "pixi": "-e --environment",
	"npx": "-p --package", "npm": "--prefix -w --workspace", "pnpm": "--filter -F -C --dir", "yarn": "--cwd", "bun": "--cwd --filter",
	"c8": "-r --reporter", "nyc": "-r --reporter", "go": "-C",
	"make": "-C -f --directory", "ninja": "-C", "mvn": "-f -pl -P -s -T --file", "mvnw": "-f -pl -P -s -T --file",
	"gradle": "-p -x", "gradlew": "-p -x",
})

// housekeeping are the subcommands of a checking tool that check nothing.
var housekeeping = strings.Fields("version help list init install clean report show-env archive")

// notChecking are the words that mark a task as serving a check, not being one.
var notChecking = strings.Fields(`clean cleanup setup install prepare init start stop up down teardown report reports results
	summary summarize upload download fix update generate gen deps env data watch serve server logs list merge collect
	publish deploy notify comment parse get find create seed apply matrix print show version`)

func byName(lists map[Kind]string) map[string]Kind {
	kinds := map[string]Kind{}
	for kind, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			kinds[strings.TrimSpace(name)] = kind
		}
	}
	return kinds
}

func fields(lists map[string]string) map[string][]string {
	split := make(map[string][]string, len(lists))
	for name, list := range lists {
		split[name] = strings.Fields(list)
	}
	return split
}
