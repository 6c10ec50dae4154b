package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

// selectJobs adds the flags that choose what runs.
func selectJobs(cmd *cobra.Command, req *engine.Request) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringVar(&req.Workflow, "workflow", "", "only the workflow in `FILE` (default: those that a push or pull request starts)")
	cmd.Flags().StringVar(&req.Job, "job", "", "only the job with this `ID`, or the matrix leg with this name")
	giveCircumstances(cmd, req)
}

// aim points a request at the repository that holds PATH, with that repository's settings.
func aim(req *engine.Request, args []string) (err error) {
	dir := append(args, ".")[0]
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name a workflow with --workflow", dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	req.Source.Dir = dir
	if req.Command == "" {
		req.Source.Dir = cmp.Or(engine.RepositoryRoot(dir), dir)
	}
	inFile, err := settingsIn(dir)
	req.Settings = withFlags(inFile, req.Settings)
	return err
}

// withEngine gives work an engine that reports its progress on standard error.
func withEngine(cmd *cobra.Command, quiet bool, work func(*engine.Engine) (*record.Run, error)) (*record.Run, error) {
	host, err := config.HostFromEnv()
	if err != nil {
		return nil, err
	}
	options := engine.Options{Host: host, Models: modelsFromEnv}
	if !quiet {
		options.Progress = func(event record.Event) { fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(event.Message)) }
	}
	if logs, _ := cmd.Flags().GetBool("logs"); logs {
		options.Output = liveLog(cmd)
	}
	e, err := engine.New(options)
	if err != nil {
		return nil, err
	}
	run, err := work(e)
	// This comes before Close, which may not get to its end.
	if stopped, ok := errors.AsType[*engine.InterruptedError](err); ok {
		runStore{cmd}.keep(stopped.SoFar, "")
		fmt.Fprintf(cmd.ErrOrStderr(), "Interrupted. `pipeproof show %s --all` has the log so far.\n", stopped.SoFar.ID)
		err = errors.Join(reported(exitCannotRun), err)
	}
	return run, errors.Join(err, e.Close())
}

// liveLog prints jobs' output, on standard error when standard output is for JSON.
func liveLog(cmd *cobra.Command) func(job, line string) {
	w := cmd.OutOrStdout()
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		w = cmd.ErrOrStderr()
	}
	return func(job, line string) { fmt.Fprint(w, report.LogLine(job, line)) }
}

func modelsFromEnv(context.Context) (config.Models, error) { return config.ModelsFromEnv() }

// execute does a request on the repository that holds PATH. The run's paths are relative to the current folder.
func execute(cmd *cobra.Command, args []string, req *engine.Request, quiet bool) (*record.Run, error) {
	if err := aim(req, args); err != nil {
		return nil, err
	}
	store := runStore{cmd}
	if fresh, _ := cmd.Flags().GetBool("fresh"); !fresh {
		switch req.Kind {
		case record.KindAttack, record.KindHarden:
			req.History = store.history(req.Source.Dir)
		case record.KindRepair:
			req.History = store.repairs(req.Source.Dir)
		}
	}
	run, err := withEngine(cmd, quiet, func(e *engine.Engine) (*record.Run, error) { return e.Execute(cmd.Context(), *req) })
	if err != nil {
		return nil, err
	}
	store.keep(run, req.Source.Dir)
	rebase(run, req.Source.Dir, ".")
	return run, nil
}
