package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func fixCommand() *cobra.Command {
	var asJSON, apply bool
	var logFile string
	req := engine.Request{Kind: record.KindRepair}
	cmd := &cobra.Command{
		Use:   "fix [PATH]",
		Short: "Reproduce a failing job, find a patch and verify it",
		Long:  "Fix prints a patch only after the job has passed with it in a fresh sandbox with no network.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if logFile != "" {
				if req.Failures, err = readLog(cmd, logFile); err != nil {
					return err
				}
			}
			if req.Trigger.BaseCommit != "" {
				req.Trigger.Event = "pull_request"
			}
			if req.Budget < 0 {
				return fmt.Errorf("--budget must be more than 0, not %s", req.Budget)
			}
			run, err := execute(cmd, args, &req, false)
			if err != nil {
				return err
			}
			if asJSON {
				err = report.JSON(cmd.OutOrStdout(), struct {
					Schema int    `json:"schema"`
					ID     string `json:"run_id"`
					*record.Repair
				}{run.Schema, run.ID, run.Repair})
			} else {
				err = report.Repair(cmd.OutOrStdout(), run.Repair)
			}
			switch {
			case err != nil:
				return err
			case run.Repair.Outcome != record.Verified:
				if apply && run.Repair.Patch != "" {
					fmt.Fprintln(cmd.ErrOrStderr(), "The patch was not applied, as it needs review.")
				}
				return reported(exitFailed)
			case apply && run.Repair.NeedsBase:
				fmt.Fprintln(cmd.ErrOrStderr(), "The patch was not applied. Merge the base branch in, and run this again.")
				return reported(exitFailed)
			case apply:
				if err := engine.ApplyPatch(cmd.Context(), req.Source.Dir, run.Repair.Patch); err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Applied the patch.")
			}
			return nil
		},
	}
	selectJobs(cmd, &req)
	flags := cmd.Flags()
	flags.StringVar(&req.Command, "command", "", "repair `CMD` in place of a workflow, with the tools on your PATH")
	flags.StringVar(&logFile, "log", "", "reproduce the failure in this job log (`FILE`, or - for standard input)")
	flags.DurationVar(&req.Budget, "budget", 0, "stop after this much `TIME` (default 30m)")
	flags.StringVar(&req.Trigger.BaseCommit, "base", "", "test the merge into `REF`, as CI does for a pull request")
	flags.StringVar(&req.LastGreen, "last-green", "", "the last `REF` on which the job passed (default: the base, or the parent commit)")
	flags.BoolVar(&req.NoModel, "no-model", false, "call no model")
	flags.BoolVar(&req.DiagnoseOnly, "diagnose", false, "reproduce and localise the failure, and look for no patch")
	flags.Bool("fresh", false, "use no patch and no history of flakes from earlier runs")
	flags.BoolVar(&apply, "apply", false, "apply a verified patch to the files")
	flags.BoolVar(&asJSON, "json", false, "print the result as one JSON object")
	return cmd
}

func openLog(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

func readLog(cmd *cobra.Command, name string) ([]record.Triage, error) {
	log, err := openLog(cmd, name)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return engine.TriageAll(log)
}
