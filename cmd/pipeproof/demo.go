package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app/preview"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Play two example pull requests through the real App",
		Long: `Play two example pull requests through the real server, Postgres, River and sandbox,
against a local GitHub. One hides its tests' failures, and one breaks the build.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return onStage(cmd, func(stage *preview.Stage) error { return demo(cmd, stage) })
		},
	}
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
