package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

func attackCommand() *cobra.Command {
	var output findingFlags
	var agents []string
	req := engine.Request{Kind: record.KindAttack}
	cmd := &cobra.Command{
		Use:   "attack [PATH]",
		Short: "Audit a pipeline, then run it with faults injected",
		Long: "Attack runs each job once with no fault, and then again with one. A finding is proved only after\n" +
			"a green control run, proof that the fault fired, and a repeat.",
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, agent := range agents {
				req.Agents = append(req.Agents, record.Agent(agent))
			}
			run, err := execute(cmd, args, &req, output.quiet)
			if err != nil {
				return err
			}
			if len(run.Files)+len(run.Skipped) == 0 {
				return errors.New("no pipeline files were found in " + req.Source.Dir)
			}
			return output.finish(cmd, run, req.Settings)
		},
	}
	selectJobs(cmd, &req)
	output.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&agents, "agent", nil, "run only the agent with this `NAME`; may be repeated")
	flags.StringArrayVar(&req.Kinds, "fault", nil, "inject only this `KIND` of fault; may be repeated")
	flags.StringArrayVar(&req.Settings.RequiredChecks, "required", nil, "name a `CHECK` that must pass before a merge; may be repeated")
	flags.Bool("fresh", false, "use nothing from earlier attacks")
	flags.Uint64Var(&req.Seed, "seed", 0, "make the plan's choices from seed `N`")
	flags.DurationVar(&req.Budget, "budget", 0, "stop after this much `TIME` (default 10m)")
	return cmd
}
