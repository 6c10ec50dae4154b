package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func replayCommand() *cobra.Command {
	var ids []string
	cmd := &cobra.Command{
		Use: "replay RUN", Short: "Do a recorded run again, and say whether its results held", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := runStore{cmd}.find(args[0])
			if err != nil {
				return err
			}
			if run.Siege != nil && len(ids) == 0 {
				return replaySiege(cmd, run)
			}
			req, err := replayRequest(cmd, run, ids)
			if err != nil {
				return err
			}
			if len(run.Experiments) == 0 {
				return repeat(cmd, req)
			}
			var results []record.Replayed
			if _, err := withEngine(cmd, false, func(e *engine.Engine) (_ *record.Run, err error) {
				results, err = e.Replay(cmd.Context(), req)
				return req.Attack, err
			}); err != nil {
				return err
			}
			result := map[string]any{"schema": record.Schema, "run_id": req.Attack.ID, "experiments": results}
			err = answer(cmd, result, func(w io.Writer) error { return report.Replay(w, results) })
			if err == nil && slices.ContainsFunc(results, func(r record.Replayed) bool { return !r.Same }) {
				return reported(exitFailed)
			}
			return err
		},
	}
	jsonFlag(cmd)
	cmd.Flags().StringArrayVar(&ids, "experiment", nil, "replay the experiment with this `ID`; may be repeated (default: those that broke, or else all)")
	return cmd
}

func repeat(cmd *cobra.Command, req engine.Request) error {
	lookup, err := lookupFromEnv(false)
	if err != nil {
		return err
	}
	var result engine.Repeated
	if _, err := withEngine(cmd, false, func(e *engine.Engine) (_ *record.Run, err error) {
		result, err = e.Repeat(cmd.Context(), req, lookup)
		return req.Attack, err
	}); err != nil {
		return err
	}
	text := "The result held: " + result.Now + "."
	if !result.Same {
		text = "The result did not hold. The record says: " + result.Recorded + ". Now: " + result.Now + "."
	}
	err = answer(cmd, map[string]any{"schema": record.Schema, "run_id": req.Attack.ID, "result": result}, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, report.Printable(text))
		return err
	})
	if err == nil && !result.Same {
		return reported(exitFailed)
	}
	return err
}

func replayRequest(cmd *cobra.Command, run *record.Run, ids []string) (req engine.Request, err error) {
	for _, id := range ids {
		i := slices.IndexFunc(run.Experiments, func(e record.Experiment) bool { return e.ID == id && id != "" })
		if i < 0 {
			return req, fmt.Errorf("run %s has no experiment %q; `pipeproof show --all` lists them", run.ID, id)
		}
		req.Only = append(req.Only, run.Experiments[i])
	}
	req.Attack, req.Source.Dir = run, run.Plan.Folder
	git := hostgit.Repo{Dir: run.Plan.Folder}
	if req.Source.Commit, err = git.Resolve(cmd.Context(), run.Commit); err == nil {
		req.Settings, err = settingsAt(cmd.Context(), git, cmp.Or(run.Plan.SettingsCommit, run.Commit))
		// The record's own settings apply, also where the change under test broke the file.
		if run.Plan.Circumstances != nil {
			err = nil
		}
		return req, err
	}
	// The run had uncommitted changes. The engine checks that the files are still the same.
	req.Source.Commit = ""
	req.Settings, err = settingsIn(run.Plan.Folder)
	return req, err
}
