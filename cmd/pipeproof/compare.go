package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func compareCommand() *cobra.Command {
	var output findingFlags
	var static, offline, fresh bool
	var agents []string
	var attack engine.Request
	var req engine.AuditRequest
	cmd := &cobra.Command{
		Use:   "compare BASE HEAD",
		Short: "Show what a change made better or worse",
		Long: "Compare reads two refs from the git repository in the current folder, without touching the working tree.\n" +
			"Both are judged by the settings of BASE.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, refs []string) (err error) {
			ctx, store := cmd.Context(), runStore{cmd}
			up, _ := hostgit.Repo{Dir: "."}.Line(ctx, "rev-parse", "--show-cdup") // resolving the refs reports a missing repository
			if req.Source.Dir, err = filepath.Abs(up); err != nil {
				return err
			}
			git := hostgit.Repo{Dir: req.Source.Dir}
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
				for _, agent := range agents {
					attack.Agents = append(attack.Agents, record.Agent(agent))
				}
				if !fresh {
					attack.History = store.history(req.Source.Dir)
				}
				return compareCommits(ctx, req, commits[0], commits[1], attackWith(e, attack, store))
			})
			if err != nil {
				return err
			}
			store.keep(run, req.Source.Dir)
			rebase(run, req.Source.Dir, ".")
			return output.finish(cmd, run, req.Settings)
		},
	}
	output.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&static, "static", false, "compare the audits alone, with no sandbox")
	flags.BoolVar(&fresh, "fresh", false, "use nothing from earlier attacks")
	flags.StringArrayVar(&agents, "agent", nil, "run only the agent with this `NAME`; may be repeated")
	flags.Uint64Var(&attack.Seed, "seed", 0, "make the plans' choices from seed `N`")
	flags.DurationVar(&attack.Budget, "budget", 0, "stop each attack after this much `TIME` (default 10m)")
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

// attackWith adds each attack to the history of the next, so that the head reuses what it did not change,
// and must notice what the base did.
func attackWith(e *engine.Engine, attack engine.Request, store runStore) judge {
	return func(ctx context.Context, req engine.AuditRequest) (*record.Run, error) {
		req.Settings.Audit.Pedantic = req.Settings.Audit.Pedantic || req.Pedantic
		req.Settings.RequiredChecks = slices.Concat(req.Settings.RequiredChecks, req.RequiredChecks)
		attack.Source, attack.Settings = req.Source, req.Settings
		run, err := e.Attack(ctx, attack)
		if err != nil {
			return nil, err
		}
		run.Plan.SettingsCommit, attack.History, attack.Base = req.BaseCommit, append(attack.History, run), run
		store.keep(run, req.Source.Dir)
		return run, nil
	}
}
