package attack

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// brokenLine puts one defect into one line of the change.
var brokenLine = &kind{name: record.ChangedLine, agent: record.FalseGreen, rule: record.UntestedChange}

const (
	maxLineDefects = 20
	// maxConfirmed bounds the defects that the nearest tests miss, and that get a run of the whole pipeline.
	maxConfirmed = 4
	// maxNearTests bounds the files of tests that are chosen for a source file.
	maxNearTests = 8
)

// A lineDefect is an edit, and what the nearest tests made of it.
type lineDefect struct {
	template.Edit
	// text is that of its file.
	text string
	// noticedBy is the command that failed with it.
	noticedBy string
	// isInvalid is set when it does not build.
	isInvalid bool
}

func (d *lineDefect) fault() string {
	before, after := d.Lines(d.text)
	return fmt.Sprintf("`%s` becomes `%s` in %s:%d", oneLine(before), oneLine(after), d.File, d.Line)
}

func oneLine(lines []string) string {
	return fmt.Sprintf("%.160s", strings.ReplaceAll(strings.TrimSpace(strings.Join(lines, "")), "`", "'"))
}

func (c *campaign) lineDefects() (defects []*lineDefect) {
	added := map[string]map[int]bool{}
	for _, line := range filter(c.change.lines, func(line changedLine) bool { return !line.removed && !c.change.onlyMoves(line) }) {
		if added[line.file] == nil {
			added[line.file] = map[int]bool{}
		}
		added[line.file][line.number] = true
	}
	for _, name := range c.change.files {
		isShipped := ecosystem.IsSource(name) && isOwnCode(name) && !ecosystem.IsVendored(name) && !sideFolders().MatchString(path.Dir(name))
		// In a language that nothing tests every line would be a finding, and none would be news.
		if !isShipped || c.benchFor(name) == nil {
			continue
		}
		text := c.text(name)
		for _, edit := range template.Defects(name, text, added[name]) {
			defects = append(defects, &lineDefect{Edit: edit, text: text})
		}
	}
	return sample(c, defects, maxLineDefects)
}

// lineExperiments first tries each defect on the tests nearest to it. Only what those miss needs more.
func (c *campaign) lineExperiments(ctx context.Context) (experiments []experiment, err error) {
	experimentFor := func(d *lineDefect) experiment {
		e := c.wholeExperiment(brokenLine, d.fault(), func(ctx context.Context) (observation, error) { return c.confirmLine(ctx, d) })
		e.againstBase = true
		return e
	}
	defects := filter(c.lineDefects(), func(d *lineDefect) bool { return c.asksFor(experimentFor(d)) })
	if err := c.screenAll(ctx, defects); err != nil {
		return nil, err
	}
	missed := 0
	for _, d := range defects {
		e := experimentFor(d)
		switch {
		case d.isInvalid:
		case d.noticedBy != "":
			seen := held("`%s` failed", d.noticedBy)
			c.enter(e, outcome{e.entry(seen), seen})
		case missed < maxConfirmed:
			experiments, missed = append(experiments, e), missed+1
		default:
			seen := inconclusive("the nearest tests did not notice, and only %d such defects get a run of the whole pipeline", maxConfirmed)
			c.enter(e, outcome{e.entry(seen), seen})
		}
	}
	return experiments, nil
}

// screenAll leaves half of the time that is left to the defects that it misses.
func (c *campaign) screenAll(ctx context.Context, defects []*lineDefect) error {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeoutCause(ctx, time.Until(deadline)/2, errBudget)
	defer cancel()
	for len(defects) > 0 && ctx.Err() == nil {
		b := c.benchFor(defects[0].File)
		isOwn := func(d *lineDefect) bool { return c.benchFor(d.File).call == b.call }
		own := filter(defects, isOwn)
		if err := b.open(ctx, func(s *benchSession) error { return s.screen(ctx, own) }); err != nil && ctx.Err() == nil {
			return err
		}
		defects = slices.DeleteFunc(slices.Clone(defects), isOwn)
	}
	return nil
}

func (s *benchSession) screen(ctx context.Context, defects []*lineDefect) error {
	// greenIn holds how long each command takes with no defect, and 0 for one that fails.
	greenIn := map[string]time.Duration{}
	patience := s.timeout
	for _, d := range defects {
		argv := s.argvFor(s.nearTests(d))
		command := strings.Join(argv, " ")
		if _, known := greenIn[command]; !known {
			began := time.Now()
			s.timeout = patience
			exit, err := s.run(ctx, argv)
			if err != nil {
				return err
			}
			if greenIn[command] = 0; exit.Code == 0 {
				greenIn[command] = time.Since(began)
			}
		}
		if greenIn[command] == 0 {
			continue
		}
		// A defect may make a loop endless, which a job would notice too. The spare time is for the build.
		s.timeout = 5*greenIn[command] + 30*time.Second
		if err := s.try(ctx, d, argv); err != nil {
			return err
		}
	}
	return nil
}

func (s *benchSession) try(ctx context.Context, d *lineDefect, argv []string) error {
	if s.write(ctx, d.File, d.Apply(d.text)) != nil {
		return context.Cause(ctx) // the job has its checkout elsewhere, so only a whole run can tell
	}
	exit, err := s.run(ctx, argv)
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	if exit.Code != 0 {
		category := testlog.Of(exit.Output).Category
		d.noticedBy, d.isInvalid = s.call.String(), category == record.CategoryCompile || category == record.CategoryType
	}
	return s.write(ctx, d.File, d.text)
}

// nearTests picks files whose tests ran: those that the change touches, those named after the defect's file, or those beside it.
func (s *benchSession) nearTests(d *lineDefect) (files []string) {
	stem := strings.TrimSuffix(path.Base(d.File), path.Ext(d.File))
	var beside []string
	for _, test := range s.Results {
		switch {
		case !ran(test) || test.Line == 0 || ecosystem.OfSource(test.File) != ecosystem.OfSource(d.File):
		case s.campaign.change.isChanged[test.File] || strings.Contains(path.Base(test.File), strings.TrimLeft(stem, "_")):
			files = append(files, test.File)
		case path.Dir(test.File) == path.Dir(d.File):
			beside = append(beside, test.File)
		}
	}
	files = slices.Compact(slices.Concat(files, beside))
	return files[:min(len(files), maxNearTests)]
}

func (c *campaign) confirmLine(ctx context.Context, d *lineDefect) (observation, error) {
	verdict, err := c.baseline.Try(ctx, baseline.Change{Files: map[string]string{d.File: d.Apply(d.text)}, Starts: c.baseline.StartsFor(d.File)})
	switch doubt := c.doubt(verdict, false, baseline.Unseen, baseline.Reporter); {
	case err != nil:
		return observation{}, err
	case verdict.Blocker != nil:
		return held("%s went red", verdict.Blocker.Leg.Name), nil
	case doubt != "":
		return inconclusive("nothing stopped it, but %s", doubt), nil
	}
	before, after := d.Lines(d.text)
	message := fmt.Sprintf("Every job stays green when `%s` becomes `%s`.", oneLine(before), oneLine(after))
	if oneLine(after) == "" {
		message = fmt.Sprintf("Every job stays green without `%s`.", oneLine(before))
	}
	return broke(finding{
		severity: record.Low, at: c.place(d.File, d.Line), message: message, advice: "Add a test that fails with this edit.",
		group: d.File + oneLine(before),
	}, "%s, and all that a pull request must pass stayed green", strings.Replace(d.fault(), "becomes", "became", 1)), nil
}
