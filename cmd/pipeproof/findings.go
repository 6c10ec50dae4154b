package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

// findingFlags are the flags of every command that ends in findings and a score.
type findingFlags struct {
	json, quiet, all bool
	sarif            string
	failBelow        int
}

// registerUnscored is for a command whose run has no score.
func (f *findingFlags) registerUnscored(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "print the run as one JSON object")
	flags.BoolVar(&f.all, "all", false, "list every finding, instead of counting the repeats of a rule")
	flags.StringVar(&f.sarif, "sarif", "", "also write the findings as SARIF to `FILE`")
}

func (f *findingFlags) register(cmd *cobra.Command) {
	f.registerUnscored(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.quiet, "quiet", false, "print the score alone")
	flags.IntVar(&f.failBelow, "fail-below", 0, "fail when the score is below `N` (default: fail_below in the settings)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.failBelow < 0 || f.failBelow > 100 {
			return fmt.Errorf("--fail-below is %d, but must be from 0 to 100", f.failBelow)
		}
		return nil
	}
}

// finish prints a run, and returns the error that gives the command its exit code.
func (f *findingFlags) finish(cmd *cobra.Command, run *record.Run, settings config.Repo) error {
	if err := f.print(cmd, run); err != nil {
		return err
	}
	if f.sarif != "" {
		data, err := report.SARIF(run)
		if err == nil {
			err = os.WriteFile(f.sarif, data, 0o644)
		}
		if err != nil {
			return fmt.Errorf("writing SARIF: %w", err)
		}
	}
	if len(run.Skipped) > 0 {
		return reported(exitBadInput)
	}
	failBelow := settings.FailBelow
	if cmd.Flags().Changed("fail-below") {
		failBelow = f.failBelow
	}
	passed, reason := run.Gate(failBelow)
	if run.Kind == record.KindProve {
		passed, reason = run.ProofGate(record.Severity(settings.Tests.FailOn))
	}
	if passed {
		return nil
	}
	if !f.quiet {
		fmt.Fprintf(cmd.ErrOrStderr(), "Failed: %s.\n", reason)
	}
	return reported(exitFailed)
}

func (f *findingFlags) print(cmd *cobra.Command, run *record.Run) error {
	out := cmd.OutOrStdout()
	switch {
	case f.json:
		return report.JSON(out, run)
	case f.quiet:
		for _, skipped := range run.Skipped {
			fmt.Fprintf(cmd.ErrOrStderr(), "pipeproof: could not read %q: %q\n", skipped.File, skipped.Reason)
		}
		if run.Score == nil {
			return nil
		}
		_, err := fmt.Fprintln(out, run.Score.Value)
		return err
	default:
		return report.Terminal(out, run, report.TerminalOptions{Color: wantsColor(out), All: f.all})
	}
}

func wantsColor(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
