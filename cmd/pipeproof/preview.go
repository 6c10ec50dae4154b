package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/preview"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func previewCommand() *cobra.Command {
	var base, head string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "preview pr|failure [PATH]",
		Short: "Show what the App would post for a change",
		Long: `Run the real App against a local GitHub and show what it would post.

"pr" opens a pull request from --head into --base. "failure" then runs its jobs,
and reports those that fail. Only commits are read, and nothing is changed.`,
		Args:      cobra.RangeArgs(1, 2),
		ValidArgs: []string{"pr", "failure"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] != "pr" && args[0] != "failure" {
				return fmt.Errorf("preview pr or failure, not %q", args[0])
			}
			change, err := preview.FindChange(cmd.Context(), append(args, ".")[1], base, head)
			if err != nil {
				return err
			}
			return onStage(cmd, func(stage *preview.Stage, _ func()) error {
				result, err := stage.Play(cmd.Context(), change, args[0] == "failure")
				if err != nil {
					return err
				}
				return showPreview(cmd.OutOrStdout(), result, asJSON)
			})
		},
	}
	cmd.Flags().StringVar(&base, "base", "", "the `ref` to merge into (default origin/HEAD, main or master)")
	cmd.Flags().StringVar(&head, "head", "HEAD", "the `ref` of the change")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func showPreview(w io.Writer, result *preview.Result, asJSON bool) (err error) {
	if asJSON {
		err = report.JSON(w, result)
	} else {
		err = result.Print(w)
	}
	if err == nil && !result.Passed() {
		return reported(exitFailed)
	}
	return err
}

// onStage runs play beside a temporary App with the real engine. Once play calls hush, no more progress is printed.
func onStage(cmd *cobra.Command, play func(stage *preview.Stage, hush func()) error) (err error) {
	host, err := config.HostFromEnv()
	if err != nil {
		return err
	}
	var quiet atomic.Bool
	progress := func(message string) {
		if !quiet.Load() {
			fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(message))
		}
	}
	sandboxes, err := engine.New(engine.Options{Host: host, Models: app.Models, Progress: func(e record.Event) { progress("  " + e.Message) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandboxes.Close()) }()
	stage, err := preview.Start(cmd.Context(), preview.Options{
		Engine: sandboxes, Models: modelsFromEnv, Progress: progress, Log: cmd.ErrOrStderr(), LogLevel: cmp.Or(os.Getenv("PIPEPROOF_LOG_LEVEL"), "warn"),
	})
	if err != nil {
		return cannotRun{err}
	}
	defer func() { err = errors.Join(err, stage.Close()) }()
	return play(stage, func() { quiet.Store(true) })
}
