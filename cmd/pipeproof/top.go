package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/report"
)

const (
	// The other screen, with no cursor and no wrapping.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	cursorHome  = "\x1b[H"
	clearLine   = "\x1b[K"
	clearBelow  = "\x1b[J"
	controlC    = 3
)

func topCommand() *cobra.Command {
	var every time.Duration
	cmd := &cobra.Command{
		Use: "top", Short: "Watch a server's queues and runs", Args: cobra.NoArgs,
		Long: "Top redraws a server's queues and runs until you press q. Outside a terminal it prints them once.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if every < 100*time.Millisecond {
				return fmt.Errorf("--every is %v, but must be at least 100ms", every)
			}
			return watchServer(cmd, func(look looker) error {
				snapshot, err := look(cmd.Context())
				if err != nil {
					return cannotRun{err}
				}
				if screen := terminalOf(cmd.OutOrStdout()); screen != nil {
					return top(cmd, screen, every, look)
				}
				return printTop(cmd.OutOrStdout(), snapshot)
			})
		},
	}
	serverFlag(cmd)
	cmd.Flags().DurationVar(&every, "every", time.Second, "redraw after this much `TIME`")
	return cmd
}

// terminalOf returns nil for a stream that is no terminal.
func terminalOf(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func top(cmd *cobra.Command, screen *os.File, every time.Duration, look looker) error {
	ctx, quit := context.WithCancel(cmd.Context())
	defer quit()
	if keys := terminalOf(cmd.InOrStdin()); keys != nil {
		before, err := term.MakeRaw(int(keys.Fd()))
		if err != nil {
			return cannotRun{err}
		}
		defer func() { _ = term.Restore(int(keys.Fd()), before) }() // the terminal may have gone
		go func() { awaitQuit(keys); quit() }()
	}
	fmt.Fprint(screen, enterScreen)
	defer fmt.Fprint(screen, leaveScreen)
	for ticks := time.Tick(every); ; {
		var frame bytes.Buffer
		fmt.Fprintf(&frame, "Pipeproof at %s. Press q to quit.\n\n", time.Now().Format(time.TimeOnly))
		// A server that restarts should not end the watch.
		if snapshot, err := look(ctx); err != nil {
			fmt.Fprintln(&frame, report.Printable(err.Error()))
		} else if err := printTop(&frame, snapshot); err != nil {
			return err
		}
		lines := strings.Split(frame.String(), "\n")
		if _, height, err := term.GetSize(int(screen.Fd())); err == nil && height > 0 {
			lines = lines[:min(len(lines), height)]
		}
		fmt.Fprint(screen, cursorHome, strings.Join(lines, clearLine+"\r\n"), clearBelow)
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func awaitQuit(keys io.Reader) {
	for key := make([]byte, 1); key[0] != 'q' && key[0] != controlC; {
		if _, err := keys.Read(key); err != nil {
			return
		}
	}
}

func printTop(w io.Writer, s dashboard.Snapshot) error {
	if err := printStatus(w, s); err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = strings.Join(strings.Fields(report.Printable(cell)), " ")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprint(table, "\nRUN\tSTATE\tAGE\tREPOSITORY\tBRANCH\n")
	for _, work := range s.Working {
		for _, kind := range work.Open {
			row(string(kind), "under way", since(work.Created), work.Repository, work.Branch)
		}
	}
	for _, run := range s.Runs {
		row(string(run.Kind), *cmp.Or(run.Outcome, new(string(run.Status))), since(run.Started), run.Repository, run.Branch)
	}
	return table.Flush()
}
