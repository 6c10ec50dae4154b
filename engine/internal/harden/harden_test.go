package harden_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/internal/harden"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestFixesToAStep(t *testing.T) {
	const name, head = ".github/workflows/ci.yml", "on: push\njobs:\n a:\n  runs-on: ubuntu-latest\n  steps:\n"
	for _, c := range []struct{ rule, before, after string }{
		{"masked-exit-code", "  - continue-on-error: true\n    run: pytest\n", "  - run: pytest\n"},
		{"masked-exit-code", "  - run: 'pytest || echo no' # why\n    continue-on-error: true\n", "  - run: 'pytest' # why\n"},
		{"masked-exit-code", "  - run: rm x || true; pytest || exit 0\n", "  - run: rm x || true; pytest\n"},
		{"masked-exit-code", "  - run: gofmt -l .\n", `  - run: unformatted=$(gofmt -l .); echo "$unformatted"; test -z "$unformatted"` + "\n"},
		{"masked-exit-code", "  - run: pytest 2>&1 | tail -n 20\n", "  - shell: bash\n    run: pytest 2>&1 | tail -n 20\n"},
		{"masked-exit-code", "  - run: ./ci | sort | ./summary\n", "  - shell: bash\n    run: ./ci | sort | ./summary\n"},
		{"masked-exit-code", "  - run: pytest | head -3 >x\n", "  - shell: bash\n    run: pytest | { head -3 >x && cat >/dev/null; }\n"},
		{"masked-exit-code", "  - run: pytest | grep -Eq 'ok'\n", "  - shell: bash\n    run: pytest | { grep -Eq 'ok' && cat >/dev/null; }\n"},
		{"masked-exit-code", "  - run: ls | head; pytest | jq .; ls\n", "  - run: ls | head; (set -o pipefail; pytest | jq .); ls\n"},
		{"masked-exit-code", "  - run: pytest | cat\n    shell: sh\n", "  - run: pytest | cat\n    shell: bash\n"},
		{"masked-exit-code", "  - run: pytest | cat\n    shell: bash -l {0}\n", "  - run: (set -o pipefail; pytest | cat)\n    shell: bash -l {0}\n"},
		{"masked-exit-code", "  - run: set -o pipefail; pytest | cat || true\n", "  - run: set -o pipefail; pytest | cat\n"},
		{"masked-exit-code", "  - run: ls | cat; pytest || true\n", "  - run: ls | cat; pytest\n"},
		{"ignored-lockfile", "  - run: npm install && npm install x\n", "  - run: npm ci && npm install x\n"},
		{"ignored-lockfile", "  - run: cargo +stable test -- a\n", "  - run: cargo +stable test --locked -- a\n"},
	} {
		file := &fstest.MapFile{Data: []byte(head + c.before)}
		files, finding := fstest.MapFS{name: file}, record.Finding{Rule: c.rule, File: name, Job: "a", Line: 6}
		fault, err := harden.Place(pipeline.Load(files), &record.Run{Experiments: []record.Experiment{{Verdict: record.Broke}}}, finding)
		require.NoError(t, err)
		for range 5 {
			change, err := fault.Next(pipeline.Load(files), nil)
			require.NoError(t, err, c.before)
			if change.Fix != nil {
				file.Data, _, err = engine.ApplyFixes(file.Data, []record.Fix{*change.Fix})
				require.NoError(t, err)
			}
		}
		assert.Equal(t, c.after, strings.TrimPrefix(string(file.Data), head))
	}
}
