// Command pipeproof proves that a CI pipeline goes red when it should, and turns
// it green when it breaks.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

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
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		if !slices.Contains(drainingCommands, cmd.Name()) {
			context.AfterFunc(ctx, exitSoon)
		}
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

// drainingCommands let their running jobs finish after a signal, and bound that time themselves.
var drainingCommands = []string{"serve", "work", "executor"}

// cleanUpTime is how long any other command has after Ctrl-C or SIGTERM.
const cleanUpTime = 4 * time.Second

// exitSoon ends a command that is stuck, as on a read. Its sandboxes die with it, and the next run sweeps up its files.
func exitSoon() {
	time.Sleep(cleanUpTime)
	fmt.Fprintln(os.Stderr, "pipeproof: interrupted")
	os.Exit(exitCannotRun)
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		auditCommand(),
		compareCommand(),
		proveCommand(),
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
		rotateKeyCommand(),
		actionCommand(),
	}
}
