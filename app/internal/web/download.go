package web

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/app/store"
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
	c.w.Header().Set("Content-Disposition", `attachment; filename="`+run.ID+`.patch"`)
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

// replay says how to repeat a run.
type replay struct{ Advice, Command string }

// Replay returns the command that repeats the run, or else the one that shows it.
func (r runScreen) Replay() replay {
	run, file := r.Record, r.Record.ID+".json"
	again := shellLine("pipeproof", "replay", file)
	hasExperiments := (run.Kind == record.KindAttack || run.Kind == record.KindProve) && slices.ContainsFunc(run.Experiments, record.Experiment.CanBeReplayed)
	ranJobs := run.Kind == record.KindRun || run.Repair != nil && run.Repair.Workflow != ""
	switch {
	case run.Siege != nil:
		return replay{"Download the record, then run this.", again}
	case run.Kind == record.KindAudit && run.Commit == "":
		return replay{"Run this in a clone. It reads the files as they are there.", shellLine("pipeproof", "audit")}
	case !hasExperiments && !ranJobs && run.Kind != record.KindAudit:
		return replay{"There is nothing to run again. Download the record, then read it with this.", shellLine("pipeproof", "show", file)}
	case run.Plan != nil && run.Plan.Uncommitted:
		return replay{"The run was of edits that no commit holds. Run this on the machine that still has them.", shellLine("pipeproof", "replay", run.ID)}
	case r.Summary.Source != store.FromApp:
		return replay{"Download the record, then run this in a clone that has the commit.", again}
	}
	// A clone lacks the commits of a fork, and those of a branch that is gone.
	return replay{"Download the record into a clone, then run this there.", shellLine("git", "fetch", "origin", run.Commit) + " && " + again}
}

// shellLine quotes each word, since a pull request chooses the names of its jobs.
func shellLine(words ...string) string {
	for i, word := range words {
		words[i], _ = syntax.Quote(visible(word), syntax.LangBash) // it fails only for a NUL, which is now spelled out
	}
	return strings.Join(words, " ")
}
