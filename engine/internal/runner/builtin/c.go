package builtin

import (
	"cmp"
	"context"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// runnerClang is the version that GitHub's Ubuntu has under the plain names.
const runnerClang = "18"

var missingClangFormat = lazy.Regexp(`clang-format(?:-(\d+))?'?: (?:command not found|not found|No such file)`)

func init() {
	register(ecosystem{sought: []soughtTool{{tool: toolchain.ClangFormat, missing: missingClangFormat, offer: offerClangFormat}}})
}

// offerClangFormat does not take the system's package, because each major version lays the same code out differently.
func offerClangFormat(ctx context.Context, job running.Job, version string) error {
	chain, err := job.Toolchain(ctx, toolchain.ClangFormat, cmp.Or(version, runnerClang))
	if err != nil {
		return err
	}
	name := "clang-format"
	if version != "" {
		name += "-" + version
	}
	_, err = job.Shell(ctx, nil, `mkdir -p "$2"; ln -sf "$1/bin/clang-format" "$2/$3"`, chain.Root, StandInDir, name)
	return err
}
