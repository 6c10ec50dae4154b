package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
)

func workCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "work",
		Short: "Take jobs from a server's database, with no webhooks and no dashboard",
		Long:  "Work needs the server's DATABASE_URL, and either its GITHUB_* variables or, after set-up in the browser, its PIPEPROOF_SECRET_KEY.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd, addr, true) },
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:8082", "the `host:port` for health and metrics")
	return cmd
}

func executorCommand() *cobra.Command {
	var options app.ExecutorOptions
	cmd := &cobra.Command{
		Use:   "executor",
		Short: "Do servers' sandbox work, on a machine that has no App key and no database",
		Long:  "Set the same PIPEPROOF_EXECUTOR_TOKEN here and on each server and worker, and give those PIPEPROOF_EXECUTOR_URL.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Settings, err = config.ExecutorFromEnv(); err != nil {
				return err
			}
			sandboxes, err := engine.New(engine.Options{Host: options.Settings.Host, Models: modelsFromEnv})
			if err != nil {
				return err
			}
			options.Engine, options.Log = sandboxes, cmd.ErrOrStderr()
			host, err := app.StartExecutor(options)
			return errors.Join(untilStopped(cmd, host, err), sandboxes.Close())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Addr, "addr", "127.0.0.1:8081", "the `host:port` to listen on")
	flags.StringVar(&options.CertFile, "tls-cert", "", "serve TLS with the certificate in `FILE`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "and the key in `FILE`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// untilStopped runs what has just been started, or reports why it could not be.
func untilStopped(cmd *cobra.Command, started *app.App, err error) error {
	if errors.Is(err, app.ErrSettings) {
		return err
	} else if err == nil {
		err = errors.Join(started.Wait(cmd.Context()), started.Close())
	}
	if err != nil {
		return cannotRun{err}
	}
	return nil
}
