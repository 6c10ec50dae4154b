package runner

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// Toolchains are shared, so they are mounted read-only. GitHub's are writable. Few jobs
// write to one, and a copy is hundreds of megabytes, so a job gets copies only after a
// write was refused. They are in its home folder, where snapshots keep them.
const copiesRoot = running.ToolRoot + "/copies"

var (
	refusedWriteLine = lazy.Regexp(`(?im)^.*` + refusedWrite + `.*$`)
	readOnlyFolder   = lazy.Regexp(`(?i)read-only file system`)
	absolutePath     = lazy.Regexp(`\B/\w`)
)

// noteToolchainWrites remembers the toolchains that a step was not allowed to write to.
func (j *jobRun) noteToolchainWrites(output string) {
	if j.inImage || j.workspace.UserTools {
		return
	}
	for _, line := range refusedWriteLine().FindAllString(output, -1) {
		// After a `cd` into a toolchain, the message does not say which one it was.
		couldBeAny := readOnlyFolder().MatchString(line) && !absolutePath().MatchString(line)
		for _, chain := range j.sharedToolchains() {
			if couldBeAny || strings.Contains(line, chain.Folder()+"/") {
				j.missed.ownToolchains = append(j.missed.ownToolchains, chain.Tool)
			}
		}
	}
}

// sharedToolchains are those that the job sees read-only, and could have a copy of.
func (j *jobRun) sharedToolchains() []toolchain.Toolchain {
	return slices.DeleteFunc(slices.Concat(j.tools().host, j.askedToolchains), func(chain toolchain.Toolchain) bool {
		return chain.Folder() == ""
	})
}

// asOwned returns a toolchain as the job knows it: at its copy, if the job gets one.
func (j *jobRun) asOwned(chain toolchain.Toolchain) toolchain.Toolchain {
	if chain.Folder() != "" && slices.Contains(j.setting.ownToolchains, chain.Tool) {
		chain.Root = copyFolder(chain) + strings.TrimPrefix(chain.Root, chain.Folder())
	}
	return chain
}

func copyFolder(chain toolchain.Toolchain) string {
	return path.Join(copiesRoot, string(chain.Tool), chain.Label())
}

// copyIfOwned makes the copy that asOwned points at.
func (j *jobRun) copyIfOwned(ctx context.Context, chain toolchain.Toolchain) error {
	if j.asOwned(chain).Root == chain.Root {
		return nil
	}
	if _, err := j.Shell(ctx, nil, script("copy-toolchain"), chain.Folder(), copyFolder(chain)); err != nil {
		return fmt.Errorf("copy %s %s for the job to write to: %w", chain.Tool, chain.Version, err)
	}
	return nil
}
