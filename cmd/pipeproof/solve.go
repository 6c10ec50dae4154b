package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func solveCommand() *cobra.Command {
	var apply bool
	var target float64
	req := engine.Request{Kind: record.KindSolve, UserTools: true}
	cmd := &cobra.Command{
		Use:   "solve FILE",
		Short: "Have model workers edit a file or folder until a verifier accepts it",
		Long: `Solve accepts a change only when it has passed the integrity gate, and the verifier twice
in new sandboxes with no network. A region lies between the comment lines
"pipeproof:begin NAME" and "pipeproof:end".

Verifiers: cmd:COMMAND, score:COMMAND, job:JOB, pytest:SUITE, pyright:[PATH], lean:[FILE],
rdkit:SCAFFOLD, and rubric:TEXT, which only advises.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("target") {
				req.Task.Target = &target
			}
			if req.Task.Workers < 1 {
				return errors.New("--workers must be 1 or more")
			} else if err := aimAtTask(&req, args[0]); err != nil {
				return err
			}
			run, err := withEngine(cmd, false, func(e *engine.Engine) (*record.Run, error) { return e.Solve(cmd.Context(), req) })
			if err != nil {
				return err
			}
			runStore{cmd}.keep(run, req.Source.Dir)
			result := struct {
				Schema int    `json:"schema"`
				ID     string `json:"run_id"`
				*record.Search
			}{run.Schema, run.ID, run.Search}
			if err := answer(cmd, result, func(w io.Writer) error { return report.Search(w, run.Search) }); err != nil {
				return err
			}
			switch found := run.Search; {
			case found.Stop == "unjudged":
				return reported(exitCannotRun)
			case !found.Solves(req.Task.Target != nil):
				return reported(exitFailed)
			case apply && found.Patch != "":
				if err := engine.ApplyPatch(cmd.Context(), req.Source.Dir, found.Patch); err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Applied the patch.")
			}
			return nil
		},
	}
	flags, task, limits := cmd.Flags(), &req.Task, &req.Limits
	flags.StringArrayVar(&task.Editable, "editable", nil, "a `REGION`, or in a folder a path or pattern, that may change (default: every region)")
	flags.StringArrayVar(&task.Verifiers, "verifier", nil, "what must accept, as a `SPEC` such as cmd:COMMAND or pytest:SUITE")
	flags.StringVar(&task.Goal, "goal", "", "tell the workers this `TEXT` about what is wanted")
	flags.IntVar(&task.Workers, "workers", 2, "run `N` workers at once")
	flags.Float64Var(&target, "target", 0, "stop a scored search at this `SCORE`")
	flags.BoolVar(&task.Minimise, "minimise", false, "take a lower score to be better")
	flags.IntVar(&task.CheckSeconds, "check-seconds", 0, "fail a version whose check takes over `N` seconds (default: a fifth of the budget)")
	flags.DurationVar(&req.Budget, "budget", 0, "stop after this much `TIME` (default 10m)")
	flags.IntVar(&limits.Edits, "max-edits", 0, "stop after `N` edits (default 100)")
	flags.IntVar(&limits.Turns, "max-turns", 0, "end an episode after `N` replies (default 16)")
	flags.IntVar(&limits.Episodes, "max-episodes", 0, "stop after `N` episodes (default 4 for each worker)")
	flags.IntVar(&limits.Plateau, "plateau", 0, "stop after `N` versions in a row that bring no progress (default 12)")
	flags.IntVar(&limits.Advice, "max-advice", 0, "ask the advisor at most `N` times (default 2)")
	flags.IntVar(&limits.Allowance.Tokens, "max-tokens", 0, "stop after `N` tokens")
	flags.Float64Var(&limits.Allowance.Dollars, "max-dollars", 0, "stop after spending this `AMOUNT`")
	flags.BoolVar(&apply, "apply", false, "apply an accepted patch to the files")
	jsonFlag(cmd)
	return cmd
}

// aimAtTask points a request at the repository that holds a file or folder. Commands
// run in the current folder if that is part of the task, and else at its top.
func aimAtTask(req *engine.Request, name string) error {
	target, err := realPath(name)
	if err != nil {
		return err
	}
	here, err := realPath(".")
	if err != nil {
		return err
	}
	holder := target
	if info, err := os.Stat(target); err == nil && !info.IsDir() {
		holder = filepath.Dir(target)
	}
	top := holder
	if _, below := pathBelow(here, target); below && !filepath.IsAbs(name) {
		top = here
	}
	req.Source.Dir = cmp.Or(engine.RepositoryRoot(holder), top)
	req.Task.Path, _ = pathBelow(req.Source.Dir, target)
	if folder, below := pathBelow(req.Source.Dir, here); below {
		req.Task.Folder = folder
	}
	req.Settings, err = settingsIn(req.Source.Dir)
	return err
}

func realPath(name string) (string, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

func pathBelow(folder, name string) (string, bool) {
	relative, err := filepath.Rel(folder, name)
	relative = filepath.ToSlash(relative)
	return relative, err == nil && !slices.Contains(strings.Split(relative, "/"), "..")
}
