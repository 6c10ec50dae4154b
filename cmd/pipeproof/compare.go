package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func compareCommand() *cobra.Command {
	var output findingFlags
	var static, offline bool
	req := engine.AuditRequest{Source: engine.Source{Dir: "."}}
	cmd := &cobra.Command{
		Use:   "compare BASE HEAD",
		Short: "Show what a change made better or worse",
		Long: "Compare reads two refs from the git repository in the current folder, without touching the working tree.\n" +
			"Both are judged by the settings of BASE.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, refs []string) (err error) {
			ctx, git := cmd.Context(), hostgit.Repo{Dir: req.Source.Dir}
			var commits [2]string
			for i, ref := range refs {
				if commits[i], err = git.Resolve(ctx, ref); err != nil {
					return err
				}
			}
			if req.Settings, err = settingsAt(ctx, git, commits[0]); err != nil {
				return fmt.Errorf("in %s, %w", refs[0], err)
			}
			if req.Lookup, err = lookupFromEnv(offline); err != nil {
				return err
			}
			run, err := withEngine(cmd, output.quiet, func(e *engine.Engine) (*record.Run, error) {
				if static {
					return compareCommits(ctx, req, commits[0], commits[1], engine.Audit)
				}
				return compareCommits(ctx, req, commits[0], commits[1], attackWith(e))
			})
			if err != nil {
				return err
			}
			return output.finish(cmd, run, req.Settings)
		},
	}
	output.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&static, "static", false, "compare the audits alone, with no sandbox")
	flags.BoolVar(&offline, "offline", false, "make no lookups, even with a token")
	flags.BoolVar(&req.Pedantic, "pedantic", false, "also run the rules that are matters of taste")
	flags.StringArrayVar(&req.RequiredChecks, "required", nil, "name a `CHECK` that must pass before a merge; may be repeated")
	return cmd
}

// judge makes the run for one side of a comparison.
type judge func(context.Context, engine.AuditRequest) (*record.Run, error)

func compareCommits(ctx context.Context, req engine.AuditRequest, base, head string, judge judge) (*record.Run, error) {
	req.Source.Commit = base
	before, err := judge(ctx, req)
	if err != nil {
		return nil, err
	}
	req.Source.Commit, req.BaseCommit = head, base
	after, err := judge(ctx, req)
	if err != nil {
		return nil, err
	}
	return engine.Compare(before, after), nil
}

func attackWith(e *engine.Engine) judge {
	return func(ctx context.Context, req engine.AuditRequest) (*record.Run, error) {
		req.Settings.Audit.Pedantic = req.Settings.Audit.Pedantic || req.Pedantic
		req.Settings.RequiredChecks = slices.Concat(req.Settings.RequiredChecks, req.RequiredChecks)
		return e.Attack(ctx, engine.Request{Source: req.Source, Settings: req.Settings})
	}
}
