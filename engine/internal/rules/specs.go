package rules

import (
	"io/fs"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/record"
)

// specTasks are one pass for each file that may be a Playwright spec.
func (a *audit) specTasks() []task {
	var tasks []task
	for _, name := range a.Repo.Paths {
		if playwright.IsTestFile(name) && !pipeline.IsSample(name) && !slices.Contains(a.Named, name) {
			tasks = append(tasks, task{name, func(p *pass) { p.specRules(name, false) }})
		}
	}
	for _, name := range a.Named {
		if playwright.IsSource(name) {
			tasks = append(tasks, task{name, func(p *pass) { p.specRules(name, true) }})
		}
	}
	return tasks
}

// specRules passes over a test file that does not use Playwright, unless it was asked for by name.
func (p *pass) specRules(name string, named bool) {
	spec, err := readSpec(p.FS, name, named)
	if err != nil {
		failed := pipeline.AsError(name, err)
		p.skipped = append(p.skipped, record.Skipped{File: name, Line: failed.Line, Reason: failed.Reason})
	}
	if spec == nil {
		return
	}
	p.files = append(p.files, name)
	if spec.Err != nil {
		p.skip(pipeline.Pos{File: spec.File, Line: spec.Err.Line}, spec.Err.Reason)
	}
	for _, p.rule = range p.rules {
		if p.rule.spec != nil {
			p.rule.spec(p, spec)
		}
	}
}

func readSpec(fsys fs.FS, name string, named bool) (*playwright.Spec, error) {
	var file *pipeline.File
	data, err := pipeline.ReadFile(fsys, name)
	if err == nil {
		file, err = pipeline.NewFile(name, data)
	}
	isOtherFile := err != nil || !playwright.Uses(file.Text)
	if !named && isOtherFile {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return playwright.Read(file)
}
