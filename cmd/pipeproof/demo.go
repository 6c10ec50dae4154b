package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app/preview"
)

func demoCommand() *cobra.Command {
	var stay bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Play two example pull requests through the real App, and show its dashboard",
		Long: `Play two example pull requests through the real server, Postgres, River and sandbox,
against a local GitHub. One hides its tests' failures, and one breaks the build.
In a terminal, the dashboard then stays up on loopback until you press Ctrl-C.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("dashboard") {
				stay = terminalOf(cmd.InOrStdin()) != nil && terminalOf(cmd.OutOrStdout()) != nil
			}
			return onStage(cmd, func(stage *preview.Stage, hush func()) error {
				if err := demo(cmd, stage); err != nil || !stay {
					return err
				}
				hush()
				return showDashboard(cmd, stage)
			})
		},
	}
	cmd.Flags().BoolVar(&stay, "dashboard", false, "leave the dashboard running (default: only in a terminal)")
	return cmd
}

func showDashboard(cmd *cobra.Command, stage *preview.Stage) error {
	fmt.Fprintf(cmd.OutOrStdout(), "\nThe dashboard is at %s\nSign in as maintainer. A few more repositories are being audited and attacked now.\nPress Ctrl-C to stop, which deletes it all.\n", stage.URL())
	if err := stage.Populate(cmd.Context()); err != nil && cmd.Context().Err() == nil {
		return cannotRun{err}
	}
	<-cmd.Context().Done()
	return nil
}

func demo(cmd *cobra.Command, stage *preview.Stage) error {
	for i, story := range preview.Stories() {
		fmt.Fprintf(cmd.OutOrStdout(), "\nStory %d. %s\n\n", i+1, story.Plot)
		result, err := stage.Tell(cmd.Context(), story)
		if err != nil {
			return cannotRun{err}
		}
		fmt.Fprintln(cmd.OutOrStdout())
		if err := result.Print(cmd.OutOrStdout()); err != nil {
			return err
		}
		if !story.EndsIn(result) {
			return cannotRun{errors.New("the story did not end as it should; the checks above say why")}
		}
	}
	return nil
}
