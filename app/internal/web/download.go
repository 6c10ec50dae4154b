package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

const plainText = "text/plain; charset=utf-8"

func (s *server) downloadRecord(c *call) error {
	_, run, err := s.loadRun(c, c.PathValue("id"))
	if err != nil {
		return err
	}
	run.Plan = cmp.Or(run.Plan, &record.Plan{})
	c.w.Header().Set("Content-Disposition", `attachment; filename="`+run.ID+`.json"`)
	return c.json(http.StatusOK, run)
}

func (s *server) downloadPatch(c *call) error {
	_, run, err := s.loadRun(c, c.PathValue("id"))
	if err != nil {
		return err
	}
	if *task.PatchOf(run) == "" {
		return errNotFound
	}
	c.send(http.StatusOK, plainText, []byte(*task.PatchOf(run)))
	return nil
}

func (s *server) downloadLog(c *call) error {
	_, run, err := s.loadRun(c, c.PathValue("id"))
	if err != nil {
		return err
	}
	job, err := strconv.Atoi(c.PathValue("job"))
	if err != nil || job < 0 || job >= len(run.Jobs) {
		return errNotFound
	}
	c.send(http.StatusOK, plainText, []byte(run.Jobs[job].Log))
	return nil
}

// Replay returns the command that repeats a run in a clone. The word replay needs the downloaded record.
func (r runScreen) Replay() string {
	run, checkout := r.Record, ""
	if run.Commit != "" {
		checkout = shellLine("git", "checkout", run.Commit) + " && "
	}
	switch {
	case r.ReplaysRecord():
		return shellLine("pipeproof", "replay", run.ID+".json")
	case run.Repair != nil && run.Repair.Workflow != "":
		return checkout + shellLine("pipeproof", "fix", "--workflow", run.Repair.Workflow, "--job", run.Repair.Job)
	case run.Kind == record.KindAudit || run.Kind == record.KindAttack || run.Kind == record.KindHarden || run.Kind == record.KindRun:
		return checkout + shellLine("pipeproof", string(run.Kind))
	}
	return shellLine("pipeproof", "show", run.ID+".json")
}

// ReplaysRecord reports whether pipeproof replay has anything to do with the record.
func (r runScreen) ReplaysRecord() bool {
	hasExperiments := (r.Record.Kind == record.KindAttack || r.Record.Kind == record.KindProve) && len(r.Record.Experiments) > 0
	return hasExperiments || r.Record.Siege != nil
}

// shellLine quotes each word, since a pull request chooses the names of its jobs.
func shellLine(words ...string) string {
	for i, word := range words {
		words[i], _ = syntax.Quote(visible(word), syntax.LangBash) // it fails only for a NUL, which is now spelled out
	}
	return strings.Join(words, " ")
}
