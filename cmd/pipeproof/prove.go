package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func proveCommand() *cobra.Command {
	var output findingFlags
	var fresh bool
	var req engine.Request
	cmd := &cobra.Command{
		Use:   "prove BASE [HEAD]",
		Short: "Show whether a change's tests run, and would notice its faults",
		Long: "Prove judges what HEAD changes since it left BASE, in the git repository of the current folder.\n" +
			"With no HEAD it takes the working tree. The settings are those of the base.",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, refs []string) error {
			base, err := aimAtChange(cmd, &req, refs)
			if err != nil {
				return err
			}
			store := runStore{cmd}
			if !fresh {
				req.History = store.ofCommit(req.Source.Dir, base)
			}
			run, err := withEngine(cmd, output.quiet, func(e *engine.Engine) (*record.Run, error) {
				proof, newBase, err := e.ProveChange(cmd.Context(), req, base)
				if newBase != nil {
					store.keep(newBase, req.Source.Dir)
				}
				return proof, err
			})
			if err != nil {
				return err
			}
			run.Plan.SettingsCommit = base
			store.keep(run, req.Source.Dir)
			rebase(run, req.Source.Dir, ".")
			return output.finish(cmd, run, req.Settings)
		},
	}
	output.registerUnscored(cmd)
	flags := cmd.Flags()
	flags.StringVar(&req.Workflow, "workflow", "", "only the workflow in `FILE`")
	flags.BoolVar(&fresh, "fresh", false, "count the base's tests again")
	flags.Uint64Var(&req.Seed, "seed", 0, "choose among many lines from seed `N`")
	flags.DurationVar(&req.Budget, "budget", 0, "stop this much `TIME` after the control runs (default 5m)")
	return cmd
}

// aimAtChange points a request at the head, and returns the commit at which it left the base.
func aimAtChange(cmd *cobra.Command, req *engine.Request, refs []string) (base string, err error) {
	ctx := cmd.Context()
	up, _ := hostgit.Repo{Dir: "."}.Line(ctx, "rev-parse", "--show-cdup") // resolving the refs reports a missing repository
	if req.Source.Dir, err = filepath.Abs(up); err != nil {
		return "", err
	}
	git := hostgit.Repo{Dir: req.Source.Dir}
	if base, err = git.Resolve(ctx, refs[0]); err != nil {
		return "", err
	}
	if len(refs) > 1 {
		if req.Source.Commit, err = git.Resolve(ctx, refs[1]); err != nil {
			return "", err
		}
	}
	// A shallow clone may have no common commit, and then all that differs is the change.
	if common, err := git.Line(ctx, "merge-base", base, cmp.Or(req.Source.Commit, "HEAD")); err == nil {
		base = common
	}
	if req.Settings, err = settingsAt(ctx, git, base); err != nil {
		return "", fmt.Errorf("in %s, %w", refs[0], err)
	}
	return base, nil
}
