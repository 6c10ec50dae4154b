package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
)

func serveCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the GitHub App",
		Long: `Run the GitHub App: take webhooks at /api/github/hook, do the work, post the results and serve the dashboard.

With no credentials it prints a link to its set-up page. For an App that you registered yourself, set
GITHUB_APP_INTEGRATION_ID, GITHUB_APP_PRIVATE_KEY and GITHUB_APP_WEBHOOK_SECRET.
Without DATABASE_URL it starts a private Postgres in the data folder.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, addr, false) },
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:8080", "the `host:port` to listen on")
	return cmd
}

// ballastBytes are never touched, so take no memory. They space out the collections of a heap as small as a server's.
const ballastBytes = 8 << 20

func serve(cmd *cobra.Command, addr string, workOnly bool) (err error) {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	settings, err := config.ServerFromEnv()
	if err != nil {
		return err
	}
	if workOnly && settings.DatabaseURL == "" {
		return errors.New("set DATABASE_URL to the database of the server whose jobs this worker is to take")
	}
	sandboxes, err := engine.New(engine.Options{Host: settings.Host, Models: app.Models})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandboxes.Close()) }()
	server, err := app.Start(cmd.Context(), app.Options{
		Settings: settings, Addr: addr, Engine: sandboxes, Models: modelsFromEnv, Log: cmd.ErrOrStderr(), WorkOnly: workOnly,
	})
	// The link is a secret, so it stays out of the log.
	if err == nil && server.SetupLink != "" {
		fmt.Fprintf(cmd.OutOrStdout(), "To set up the GitHub App, open this link. It works once.\n\n    %s\n\n", server.SetupLink)
	}
	return untilStopped(cmd, server, err)
}
