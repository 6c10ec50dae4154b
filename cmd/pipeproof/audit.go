package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxFixRounds bounds --fix, which audits again after each round because fixes can overlap.
const maxFixRounds = 50

// auditGCPercent trades a few MiB for speed: an audit keeps little, so by default it would collect constantly.
const auditGCPercent = 300

func auditCommand() *cobra.Command {
	var output findingFlags
	var fix, offline bool
	req := engine.AuditRequest{Source: engine.Source{Dir: "."}, OwnSettings: true}
	cmd := &cobra.Command{
		Use:   "audit [PATH...]",
		Short: "Read pipelines for supply-chain and reliability faults",
		Long: "Audit reads GitHub workflows and actions, GitLab pipelines, Dependabot files and Playwright specs.\n" +
			"It runs none of their code, and stays offline unless GH_TOKEN or GITHUB_TOKEN is set.",
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			req.Paths = paths
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(auditGCPercent)
			}
			if req.Lookup, err = lookupFromEnv(offline); err != nil {
				return err
			}
			run, err := engine.Audit(cmd.Context(), req)
			if err == nil && fix {
				run, err = fixAll(cmd.Context(), cmd.ErrOrStderr(), req, run)
			}
			if err != nil {
				return err
			}
			if len(run.Files) == 0 && len(run.Skipped) == 0 {
				run.Skipped = append(run.Skipped, record.Skipped{File: append(paths, ".")[0], Reason: "no pipeline files were found"})
			}
			if len(run.Files) == 0 {
				run.Score = nil
			}
			settings, _ := settingsIn(append(paths, ".")[0]) // the audit has listed any mistake in them
			var keeping sync.WaitGroup
			defer keeping.Wait()
			keeping.Go(func() { keepAudit(cmd, *run, paths) })
			return output.finish(cmd, run, settings)
		},
	}
	output.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&fix, "fix", false, "apply the safe fixes to the files, and report what is left")
	flags.BoolVar(&offline, "offline", false, "make no requests, even with a token")
	flags.BoolVar(&req.Pedantic, "pedantic", false, "also run the rules that are matters of taste")
	flags.StringArrayVar(&req.RequiredChecks, "required", nil, "name a `CHECK` that must pass before a merge; may be repeated")
	return cmd
}

// keepAudit records an audit under the repository of its first path. It changes only its own copy, as the run is being printed meanwhile.
func keepAudit(cmd *cobra.Command, run record.Run, paths []string) {
	first, _ := filepath.Abs(append(paths, ".")[0])
	folder, err := folderOf(first)
	if err != nil || len(run.Files) == 0 {
		return
	}
	if len(paths) > 1 || first != folder {
		run.Plan = &record.Plan{Paths: append([]string{first}, paths[min(1, len(paths)):]...)}
	}
	rebase(&run, ".", folder)
	runStore{cmd}.keep(&run, folder)
}

// fixAll applies fixes until none is left, and returns the audit of the result.
func fixAll(ctx context.Context, progress io.Writer, req engine.AuditRequest, run *record.Run) (*record.Run, error) {
	made := map[string]int{}
	for range maxFixRounds {
		fixes := map[string][]record.Fix{}
		for _, f := range run.Findings {
			if f.Fix != nil {
				fixes[f.File] = append(fixes[f.File], *f.Fix)
			}
		}
		if len(fixes) == 0 {
			break
		}
		for name, list := range fixes {
			n, err := fixFile(name, list)
			if err != nil {
				return nil, fmt.Errorf("fixing %s: %w", name, err)
			}
			made[name] += n
		}
		var err error
		if run, err = engine.Audit(ctx, req); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(made)) {
		fmt.Fprintf(progress, "Fixed %d in %s\n", made[name], name)
	}
	return run, nil
}

// fixFile replaces a file in one step, so that a full disk cannot leave half of it.
func fixFile(name string, fixes []record.Fix) (int, error) {
	name, err := filepath.EvalSymlinks(filepath.FromSlash(name))
	if err != nil {
		return 0, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return 0, err
	}
	data, applied, err := engine.ApplyFixes(data, fixes)
	if err != nil {
		return 0, err
	}
	temp, err := os.CreateTemp(filepath.Dir(name), ".pipeproof-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(info.Mode()), temp.Close()); err != nil {
		return 0, err
	}
	return applied, os.Rename(temp.Name(), name)
}
