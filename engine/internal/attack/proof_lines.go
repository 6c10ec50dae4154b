package attack

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/record"
)

// brokenLine puts one defect into one line of the change.
var brokenLine = &kind{name: record.ChangedLine, agent: record.FalseGreen, rule: record.UntestedChange}

const (
	maxLineDefects = 20
	// maxConfirmed bounds the defects that the nearest tests miss, and that get a run of the whole pipeline.
	maxConfirmed = 4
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
	// took is the time of those tests, with their share of the runs that have no defect.
	took time.Duration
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
		if onlyReformatted := template.SameCode(name, c.change.before(name), text); onlyReformatted {
			continue
		}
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
			entry := e.entry(seen)
			entry.Seconds = record.Seconds(d.took)
			c.enter(e, outcome{entry, seen})
		case missed < maxConfirmed:
			experiments, missed = append(experiments, e), missed+1
		default:
			seen := inconclusive("the nearest tests did not notice, and only %d such defects get a run of the whole pipeline", maxConfirmed)
			c.enter(e, outcome{e.entry(seen), seen})
		}
	}
	return experiments, nil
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
