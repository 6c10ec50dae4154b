package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/report"
)

func triageCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "triage LOG",
		Short: "Explain a failed job's log",
		Long:  "Triage reads a raw job log, or standard input for -, and shows the step that failed and why.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := openInput(cmd, args[0])
			if err != nil {
				return err
			}
			defer log.Close()
			triage, err := engine.Triage(log)
			if err != nil {
				return err
			}
			if len(triage.Excerpt) == 0 {
				return fmt.Errorf("%s has no output of a step in it", args[0])
			}
			if asJSON {
				return report.JSON(cmd.OutOrStdout(), triage)
			}
			return report.Triage(cmd.OutOrStdout(), triage)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as one JSON object")
	return cmd
}
