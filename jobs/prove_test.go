package jobs_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// scriptedProof finds one fault for each line of shop.py that is a rule and a severity.
func scriptedProof(ctx context.Context, request engine.Request, run *record.Run) (*record.Run, error) {
	run.Plan = &record.Plan{Inputs: "counted"}
	code, _ := hostgit.Repo{Dir: request.Source.Dir}.Line(ctx, "show", request.Source.Commit+":shop.py") // the base has none
	for n, line := range strings.Split(code, "\n") {
		if rule, severity, isFault := strings.Cut(line, " "); isFault {
			run.Findings = append(run.Findings, record.Finding{
				Rule: rule, Agent: record.FalseGreen, Severity: record.Severity(severity), Evidence: record.Proved,
				File: "shop.py", Line: n + 1, Message: "A fault.", Fingerprint: record.Fingerprint(line, string(rune('a'+n))),
			})
		}
	}
	return run.Finish(), nil
}

func TestUntestedLinesStayInTheirCheck(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	w.OpenPull("change", fakehub.Files{"shop.py": strings.Repeat("untested-change low\n", 5)})
	got, check := w.Settle(), w.Check(record.KindProve)
	assert.Equal(t, "Pipeproof / tests success", check.Name+" "+check.Conclusion)
	assert.Len(t, check.Annotations, 3)
	assert.Empty(t, got.Comments)
}

func TestASilencedTestJoinsTheCommentAndTheSARIF(t *testing.T) {
	e := &scripted{}
	w := start(t, e, with(ci(healthy), config.RepoFile, "tests: {fail_on: medium}"), func(s *config.Server) { s.DailyProofs = 2 })
	w.OpenPull("change", fakehub.Files{"shop.py": "silenced-test medium"})
	got := w.Settle()
	assert.Equal(t, "failure", w.Check(record.KindProve).Conclusion)
	require.Len(t, got.Comments, 1)
	assert.Contains(t, got.Comments[0].Body, "silenced-test")
	assert.Contains(t, string(got.SARIFUploads[len(got.SARIFUploads)-1].Document), "silenced-test")

	w.OpenPull("second", fakehub.Files{"shop.py": "sound"})
	w.Settle()
	assert.Len(t, e.seen(), 3, "the base is counted once")

	w.OpenPull("third", fakehub.Files{"shop.py": "unseen"})
	w.Settle()
	assert.Contains(t, w.Check(record.KindProve).Title, "daily cap")
}

func TestAnOutsidersTestsWaitForAMaintainer(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy))
	w.Commit("change", readme("Hello"))
	pull := fromFork(t, w, "stranger")
	_, err := pull.From.Commit(t.Context(), "main", fakehub.Files{"shop.py": "sound"})
	require.NoError(t, err)
	open(t, w, pull)
	w.Settle()
	assert.Equal(t, "action_required", w.Check(record.KindProve).Conclusion)
	assert.Empty(t, e.seen())
}
