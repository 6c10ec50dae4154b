package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func runCommand() *cobra.Command {
	var asJSON bool
	req := engine.Request{Kind: record.KindRun}
	cmd := &cobra.Command{
		Use:   "run [PATH]",
		Short: "Run a repository's jobs in the sandbox",
		Long: "Run takes the files as they are, uncommitted changes included, and changes none of them.\n" +
			"It exits with 1 when a job fails, and with 3 when none could run.",
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := execute(cmd, args, &req, false)
			if err != nil {
				return err
			}
			if asJSON {
				err = report.JSON(cmd.OutOrStdout(), run)
			} else {
				err = report.Jobs(cmd.OutOrStdout(), run, false)
			}
			if err != nil {
				return err
			}
			return jobsVerdict(run)
		},
	}
	selectJobs(cmd, &req)
	giveAsOf(cmd, &req)
	cmd.Flags().StringVar(&req.Command, "command", "", "run `CMD` in place of a workflow, with the tools on your PATH")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the run as one JSON object")
	cmd.Flags().Bool("logs", false, "print each job's output as it comes")
	return cmd
}

func jobsVerdict(run *record.Run) error {
	some := func(test func(record.Job) bool) bool { return slices.ContainsFunc(run.Jobs, test) }
	ended := func(c record.Conclusion) bool { return some(func(job record.Job) bool { return job.Conclusion == c }) }
	nothingRan := ended(record.JobInconclusive) && !ended(record.JobSuccess) && !ended(record.JobFailure)
	switch {
	case len(run.Skipped) > 0:
		return reported(exitBadInput)
	case some(func(job record.Job) bool { return job.Conclusion == record.JobFailure && !job.MayFail }):
		return reported(exitFailed)
	case nothingRan:
		return reported(exitCannotRun)
	default:
		return nil
	}
}
