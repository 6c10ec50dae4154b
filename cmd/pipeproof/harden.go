package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func hardenCommand() *cobra.Command {
	var apply bool
	req := engine.Request{Kind: record.KindHarden}
	cmd := &cobra.Command{
		Use: "harden [PATH]", Short: "Attack a pipeline, and write verified fixes for what was proved",
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := execute(cmd, args, &req, false)
			if err != nil {
				return err
			}
			h := run.Hardening
			err = answer(cmd, struct {
				Schema int    `json:"schema"`
				ID     string `json:"run_id"`
				*record.Hardening
			}{run.Schema, run.ID, h}, func(w io.Writer) error { return report.Hardening(w, h) })
			switch {
			case err != nil:
				return err
			case h.Patch == "" && len(h.LeftOut) > 0:
				return reported(exitFailed)
			case h.Patch != "" && apply:
				if err := engine.ApplyPatch(cmd.Context(), req.Source.Dir, h.Patch); err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Applied the patch.")
			}
			return nil
		},
	}
	selectJobs(cmd, &req)
	jsonFlag(cmd)
	cmd.Flags().BoolVar(&apply, "apply", false, "apply the verified fixes to the files")
	cmd.Flags().StringArrayVar(&req.Settings.RequiredChecks, "required", nil, "name a `CHECK` that must pass before a merge; may be repeated")
	cmd.Flags().DurationVar(&req.Budget, "budget", 0, "stop the attack, and then the verifying, after this much `TIME` (default 10m and 20m)")
	return cmd
}
