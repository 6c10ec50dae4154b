// Command pipeproof proves that a CI pipeline goes red when it should, and turns
// it green when it breaks.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

func run() int {
	heedMemoryCap()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	root := &cobra.Command{
		Use:           "pipeproof",
		Short:         "Prove that CI goes red when it should, and turn it green when it breaks",
		Version:       versionOf(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(withPublishing(commands())...)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitPassed
	}
	if _, silent := errors.AsType[reported](err); !silent {
		fmt.Fprintln(os.Stderr, "pipeproof:", err)
	}
	return exitCode(err)
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		auditCommand(),
		compareCommand(),
		attackCommand(),
		hardenCommand(),
		validateCommand(),
		siegeCommand(),
		leaderboardCommand(),
		showCommand(),
		replayCommand(),
		trendCommand(),
		patternsCommand(),
		evolutionCommand(),
		badgeCommand(),
		runCommand(),
		fixCommand(),
		triageCommand(),
		solveCommand(),
		modelsCommand(),
		serveCommand(),
		workCommand(),
		executorCommand(),
		statusCommand(),
		topCommand(),
		previewCommand(),
		demoCommand(),
		doctorCommand(),
		actionCommand(),
	}
}
