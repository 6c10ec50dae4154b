package main

import (
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func validateCommand() *cobra.Command {
	req := engine.Request{Kind: record.KindValidate}
	cmd := &cobra.Command{
		Use: "validate MODEL.json [PATH]", Short: "Test a pipeline against an OWASP Threat Dragon model", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			model, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer model.Close()
			if req.ThreatModel, err = engine.ReadThreatModel(model); err != nil {
				return err
			}
			run, err := execute(cmd, args[1:], &req, false)
			if err != nil {
				return err
			}
			switch err := answer(cmd, run, func(w io.Writer) error { return report.Threats(w, run) }); {
			case err != nil:
				return err
			case len(run.Skipped) > 0:
				return reported(exitBadInput)
			case slices.ContainsFunc(run.Threats, func(t record.Threat) bool { return t.Verdict == record.ThreatFail }):
				return reported(exitFailed)
			}
			return nil
		},
	}
	jsonFlag(cmd)
	cmd.Flags().StringArrayVar(&req.Settings.RequiredChecks, "required", nil, "name a `CHECK` that must pass before a merge; may be repeated")
	cmd.Flags().DurationVar(&req.Budget, "budget", 0, "stop after this much `TIME` (default 10m)")
	return cmd
}
