package attack

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// maxNearFiles and maxLikelyTests bound what is chosen for one source file.
	maxNearFiles   = 8
	maxLikelyTests = 30
	// maxNamedFiles keeps a command from growing too long.
	maxNamedFiles = 200
)

// screenAll tries each defect on the tests nearest to it. It leaves half of the time that is left to the defects that they miss.
func (c *campaign) screenAll(ctx context.Context, defects []*lineDefect) error {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeoutCause(ctx, time.Until(deadline)/2, errBudget)
	defer cancel()
	for len(defects) > 0 && ctx.Err() == nil {
		b := c.benchFor(defects[0].File)
		isOwn := func(d *lineDefect) bool { return c.benchFor(d.File).call == b.call }
		own := filter(defects, isOwn)
		if err := b.open(ctx, func(s *benchSession) error { return screen(ctx, s, own) }); err != nil && ctx.Err() == nil {
			return err
		}
		defects = slices.DeleteFunc(slices.Clone(defects), isOwn)
	}
	return nil
}

// A screening is the work on some defects in one sandbox.
type screening struct {
	*benchSession
	// greenIn holds how long each command takes with no defect, and 0 for one that fails.
	greenIn map[string]time.Duration
}

// screen gives every defect its likeliest tests before any gets the slower choice, in case the time runs out.
func screen(ctx context.Context, session *benchSession, defects []*lineDefect) error {
	s := &screening{session, map[string]time.Duration{}}
	missed := func() []*lineDefect { return filter(defects, func(d *lineDefect) bool { return d.noticedBy == "" }) }
	for _, choose := range []chooser{s.likelyTests, s.nearTests} {
		if err := s.tryAll(ctx, missed(), choose); err != nil {
			return err
		}
	}
	// The whole gate takes only a few. For more, one command that stops at its first failure is the cheaper way.
	if len(missed()) > maxConfirmed {
		return s.tryAll(ctx, missed(), s.allTests)
	}
	return nil
}

// A chooser returns the command that tests the defects of one file, or nil.
type chooser func(ofFile []*lineDefect) []string

func (s *screening) tryAll(ctx context.Context, defects []*lineDefect, choose chooser) error {
	commands := map[string][]string{}
	for _, d := range defects {
		if _, known := commands[d.File]; !known {
			commands[d.File] = choose(filter(defects, func(other *lineDefect) bool { return other.File == d.File }))
		}
		began := time.Now()
		if err := s.try(ctx, d, commands[d.File]); err != nil {
			return err
		}
		d.took += time.Since(began)
	}
	return nil
}

// timeWithNoDefect returns 0 for a command that fails anyway.
func (s *screening) timeWithNoDefect(ctx context.Context, argv []string) (time.Duration, error) {
	command := strings.Join(argv, " ")
	if _, known := s.greenIn[command]; !known {
		began := time.Now()
		exit, err := s.run(ctx, argv, s.patience())
		if err != nil {
			return 0, err
		}
		if s.greenIn[command] = 0; exit.Code == 0 {
			s.greenIn[command] = time.Since(began)
		}
	}
	return s.greenIn[command], nil
}

func (s *screening) try(ctx context.Context, d *lineDefect, argv []string) error {
	if len(argv) == 0 {
		return nil
	}
	green, err := s.timeWithNoDefect(ctx, argv)
	if green == 0 {
		return err
	}
	if s.write(ctx, d.File, d.Apply(d.text)) != nil {
		return context.Cause(ctx) // the job has its checkout elsewhere, so only a whole run can tell
	}
	// A defect may make a loop endless, which a job would notice too. The spare time is for the build.
	exit, err := s.run(ctx, argv, 5*green+30*time.Second)
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	if exit.Code != 0 {
		category := testlog.Of(exit.Output).Category
		d.noticedBy, d.isInvalid = s.call.String(), category == record.CategoryCompile || category == record.CategoryType
	}
	return s.write(ctx, d.File, d.text)
}

// likelyTests returns a command for the tests that the change adds or edits, and those that call a function with a defect. It may be nil.
// Coverage would be exact, but needs a run of each test by itself.
func (s *screening) likelyTests(defects []*lineDefect) []string {
	if s.runner.OfFunctions == nil {
		return nil
	}
	c, didRun := s.campaign, map[testID]bool{}
	for _, test := range s.Results {
		didRun[testID{test.File, test.Name}] = ran(test)
	}
	var files, names []string
	for _, file := range s.nearFiles(defects[0].File) {
		for _, test := range testTexts(file, c.text(file), c.baseline.Tests()) {
			isChanged := slices.ContainsFunc(c.run.Tests, func(t record.ChangedTest) bool { return t.File == file && t.Name == test.Name })
			callsDefect := slices.ContainsFunc(defects, func(d *lineDefect) bool { return d.Function != "" && isNamedIn(test.body, d.Function) })
			if didRun[idOf(test.Test)] && (isChanged || callsDefect && len(names) < maxLikelyTests) {
				files, names = append(files, file), append(names, shortName(test.Name))
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	argv := s.argvFor(slices.Compact(files))
	return slices.Concat(argv, s.runner.OfFunctions(argv, names))
}

func (s *screening) nearTests(defects []*lineDefect) []string {
	return s.argvFor(s.nearFiles(defects[0].File))
}

// allTests returns nil where the nearest tests were all of them.
func (s *screening) allTests(defects []*lineDefect) []string {
	var files []string
	for _, test := range s.Results {
		if ran(test) && test.Line > 0 && ecosystem.OfSource(test.File) == ecosystem.OfSource(defects[0].File) {
			files = append(files, test.File)
		}
	}
	argv := s.call.Argv
	if files = slices.Compact(slices.Sorted(slices.Values(files))); len(files) <= maxNamedFiles {
		argv = s.argvFor(files)
	}
	if slices.Equal(argv, s.nearTests(defects)) {
		return nil
	}
	return argv
}

// nearFiles picks files whose tests ran: those that the change touches, those named after a source file, or those beside it.
func (s *screening) nearFiles(source string) (files []string) {
	stem := strings.TrimSuffix(path.Base(source), path.Ext(source))
	var beside []string
	for _, test := range s.Results {
		switch {
		case !ran(test) || test.Line == 0 || ecosystem.OfSource(test.File) != ecosystem.OfSource(source):
		case s.campaign.change.isChanged[test.File] || strings.Contains(path.Base(test.File), strings.TrimLeft(stem, "_")):
			files = append(files, test.File)
		case path.Dir(test.File) == path.Dir(source):
			beside = append(beside, test.File)
		}
	}
	files = slices.Compact(slices.Concat(files, beside))
	return files[:min(len(files), maxNearFiles)]
}
