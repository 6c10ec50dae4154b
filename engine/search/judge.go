package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/verify"
)

// maxOutput caps what is kept of a verifier's output.
const maxOutput = 8 << 10

type version struct {
	record.Version
	files   draft
	verdict verify.Verdict
}

func (v *version) take(verdict verify.Verdict) {
	if verdict.Rank == record.RankScored && verdict.Score == nil {
		verdict.Rank, verdict.Summary = record.RankInconclusive, "the verifier gave no score"
	}
	v.verdict, v.Verdict, v.Score = verdict, verdict.Rank, verdict.Score
	v.Summary, v.Output = gateway.Clip(verdict.Summary, 500), gateway.Clip(verdict.Output, maxOutput)
}

func (v *version) refuse(summary string, reasons ...string) {
	v.Verdict, v.Score, v.Summary, v.Refusals = record.RankFail, nil, summary, reasons
}

// beats reports whether a is strictly better than b.
func (s *search) beats(a, b *version) bool {
	switch {
	case len(a.Refusals) > 0:
		return false
	case a.Verdict != b.Verdict:
		return a.Verdict > b.Verdict
	case a.Score != nil && b.Score != nil:
		return s.better(*a.Score, *b.Score)
	default:
		return a.Verdict != record.RankOK && a.verdict.Progress > b.verdict.Progress
	}
}

// better compares two scores in the task's direction.
func (s *search) better(a, b float64) bool {
	if s.Minimise {
		return a < b
	}
	return a > b
}

// judgeBaseline makes the task as it was given version 0, and ends a search that has nothing to do.
func (s *search) judgeBaseline(ctx context.Context) {
	s.best = &version{Version: record.Version{Summary: "it was not judged in time"}}
	s.versions = []*version{s.best}
	if s.Baseline == nil {
		s.say("checking the task as it was given")
		verdict, err := s.Verifier.Verify(ctx, verify.Candidate{})
		if err != nil {
			s.halt(err)
			return
		}
		s.Baseline = &verdict
	}
	s.best.take(*s.Baseline)
	if s.best.Verdict == record.RankInconclusive {
		s.halt(stopUnjudged)
	}
	s.haltIfWon(s.best)
}

func (s *search) haltIfWon(v *version) {
	if v.Verdict == record.RankOK {
		s.halt(stopSolved)
	} else if v.Verdict == record.RankScored && s.Target != nil && !s.better(*s.Target, *v.Score) {
		v.Verdict = record.RankOK
		s.halt(stopTarget)
	}
}

// judge puts a draft through the gate and the verifier. One that was judged before is not run again.
func (s *search) judge(ctx context.Context, episode int, files draft) (v *version, repeat bool, err error) {
	v = &version{Version: record.Version{Episode: episode}, files: files}
	var refusals []string
	v.Patch, refusals = s.inspect(files)
	if earlier := s.repeated(v.Patch); earlier != nil {
		return earlier, true, nil
	}
	if len(refusals) > 0 {
		v.refuse("the integrity gate refused it", refusals...)
	} else if err := s.verifyTwice(ctx, v); err != nil {
		s.halt(err)
		return nil, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v.Number, s.versions = len(s.versions), append(s.versions, v)
	s.stale++
	awaitsSecondCheck := v.Verdict >= record.RankScored && !v.Confirmed
	if s.beats(v, s.best) && !awaitsSecondCheck {
		s.best, s.stale = v, 0
		s.haltIfWon(v)
	}
	s.say("version %d: %s: %s", v.Number, v.Verdict, v.Summary)
	return v, false, nil
}

func (s *search) repeated(patch string) *version {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.versions, func(v *version) bool { return v.Patch == patch })
	if i < 0 {
		return nil
	} else if i > 0 {
		s.stale++
	}
	return s.versions[i]
}

// inspect returns a draft's patch, and the integrity gate's reasons against it.
func (s *search) inspect(files draft) (patch string, refusals []string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		original, err := s.space.read(nil, name)
		from, to, header := "a/"+name, "b/"+name, fmt.Sprintf("diff --git a/%s b/%[1]s\n", name)
		if errors.Is(err, fs.ErrNotExist) {
			from, header = "/dev/null", header+"new file mode 100644\n"
		}
		patch += header + udiff.Unified(from, to, original, files[name])
		for _, refusal := range verify.Inspect(name, original, files[name]) {
			refusals = append(refusals, refusal.String())
		}
	}
	return patch, refusals
}

// verifyTwice checks a version again if it would be the best one that was accepted.
func (s *search) verifyTwice(ctx context.Context, v *version) error {
	first, err := s.Verifier.Verify(ctx, verify.Candidate{Files: maps.Clone(v.files)})
	if err != nil {
		return err
	}
	v.take(first)
	if v.Verdict < record.RankScored {
		return nil
	}
	if missing := first.Missing(*s.Baseline); missing != "" {
		v.refuse("it passed with fewer tests", missing)
		return nil
	}
	s.mu.Lock()
	leads := s.beats(v, s.best)
	s.mu.Unlock()
	if !leads {
		return nil
	}
	// A winner is not lost because the time ran out during its last check.
	last, cancel := context.WithTimeoutCause(s.outer, s.Budget.Time, stopTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), stopTime) {
			cancel()
		}
	})()
	second, err := s.Verifier.Verify(last, verify.Candidate{Files: maps.Clone(v.files), Final: true})
	missing, lostScore := second.Missing(first), first.Score != nil && second.Score == nil
	switch {
	case err != nil:
		return err
	case second.Rank != first.Rank || lostScore || missing != "":
		v.take(second)
		v.refuse("it passed once, and not again in a new sandbox", cmp.Or(missing, second.Summary))
	default:
		v.Confirmed = true
		// Of two scores the worse one stands, so that noise cannot win.
		if first.Score != nil && second.Score != nil && s.better(*first.Score, *second.Score) {
			v.take(second)
		}
	}
	return nil
}

// report is what a model is told of a version.
func (v *version) report() string {
	lines := slices.Concat([]string{fmt.Sprintf("Verdict: %s (%s)", v.Verdict, v.Summary)}, v.Refusals, []string{v.Output})
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
