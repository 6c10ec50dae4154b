package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func fixCommand() *cobra.Command {
	var asJSON, apply bool
	var logFile, patchFile string
	req := engine.Request{Kind: record.KindRepair}
	cmd := &cobra.Command{
		Use:   "fix [PATH]",
		Short: "Reproduce a failing job, find a patch and verify it",
		Long:  "Fix offers a patch only after the job has passed with it in a fresh sandbox with no network.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if logFile != "" {
				if req.Failures, err = readLog(cmd, logFile); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("patch") {
				if req.Patch, err = readPatch(cmd, patchFile); err != nil {
					return err
				}
			}
			if err := locateAgent(&req.Agent); err != nil {
				return err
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
	giveAsOf(cmd, &req)
	flags.StringVar(&req.Agent.Command, "agent-command", "", "ask the coding agent that `CMD` starts for a patch, in place of the model workers")
	flags.StringArrayVar(&req.Agent.Mounts, "mount", nil, "show the agent this `PATH` of the host, read-only; may be repeated")
	flags.StringVar(&patchFile, "patch", "", "verify the diff in `FILE` (- for standard input), and look for no other")
	flags.BoolVar(&req.NoModel, "no-model", false, "call no model")
	flags.BoolVar(&req.DiagnoseOnly, "diagnose", false, "reproduce and localise the failure, and look for no patch")
	flags.Bool("fresh", false, "use no patch and no history of flakes from earlier runs")
	flags.BoolVar(&apply, "apply", false, "apply a verified patch to the files")
	flags.BoolVar(&asJSON, "json", false, "print the result as one JSON object")
	cmd.MarkFlagsMutuallyExclusive("patch", "agent-command", "diagnose")
	return cmd
}

// locateAgent takes an agent's relative paths from the current folder.
func locateAgent(agent *engine.CodingAgent) (err error) {
	if agent.Command == "" && len(agent.Mounts) > 0 {
		return errors.New("--mount is for --agent-command")
	}
	for i, name := range agent.Mounts {
		if agent.Mounts[i], err = filepath.Abs(name); err != nil {
			return err
		}
	}
	if agent.Command != "" {
		agent.Dir, err = os.Getwd()
	}
	return err
}

const maxPatchBytes = 16 << 20

func readPatch(cmd *cobra.Command, name string) (string, error) {
	file, err := openInput(cmd, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// PowerShell saves a redirected diff as UTF-16.
	patch, err := bounded.Read(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPatchBytes)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if len(patch) == 0 {
		return "", fmt.Errorf("%s is empty, so there is no patch to verify", name)
	}
	return string(patch), nil
}

func openInput(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

func readLog(cmd *cobra.Command, name string) ([]record.Triage, error) {
	log, err := openInput(cmd, name)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return engine.TriageAll(log)
}
