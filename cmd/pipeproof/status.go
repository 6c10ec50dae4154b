package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

const snapshotRows = 25

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Sum up a server's repositories, repairs and queues", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return watchServer(cmd, func(look looker) error {
				snapshot, err := look(cmd.Context())
				if err != nil {
					return cannotRun{err}
				}
				result := struct {
					Schema int `json:"schema"`
					dashboard.Snapshot
				}{record.Schema, snapshot}
				return answer(cmd, result, func(w io.Writer) error { return printStatus(w, snapshot) })
			})
		},
	}
	jsonFlag(cmd)
	serverFlag(cmd)
	return cmd
}

func serverFlag(cmd *cobra.Command) {
	cmd.Flags().String("url", "", "ask the server at `URL`, with PIPEPROOF_OPERATOR_TOKEN (default: read its database)")
}

type looker func(context.Context) (dashboard.Snapshot, error)

// watchServer gives use a way to look at the server that --url names, or else at the database that serve would use.
func watchServer(cmd *cobra.Command, use func(looker) error) (err error) {
	if address, _ := cmd.Flags().GetString("url"); address != "" {
		server, err := dialServer(address, "PIPEPROOF_OPERATOR_TOKEN")
		if err != nil {
			return fmt.Errorf("--url: %w", err)
		}
		return use(func(ctx context.Context) (snapshot dashboard.Snapshot, err error) {
			err = server.call(ctx, http.MethodGet, "/api/v1/status", "", &snapshot)
			return snapshot, err
		})
	}
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		private, unopened := openPrivateDatabase(cmd.Context())
		if unopened != nil {
			return cannotRun{unopened}
		}
		defer func() { err = errors.Join(err, private.Close()) }()
		url = private.URL("postgres")
	}
	db, err := store.Connect(cmd.Context(), url)
	if err != nil {
		return err
	}
	defer db.Close()
	return use(func(ctx context.Context) (dashboard.Snapshot, error) {
		snapshot, err := dashboard.New(db).Snapshot(ctx, store.Scope{All: true}, snapshotRows)
		if err != nil {
			err = fmt.Errorf("read the server's database: %w", err)
		}
		return snapshot, err
	})
}

func openPrivateDatabase(ctx context.Context) (*localpg.Server, error) {
	host, err := config.HostFromEnv()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(host.DataDir, "postgres")
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("no server has used %s: run `pipeproof serve`, set DATABASE_URL, or give --url", host.DataDir)
	}
	return localpg.Open(ctx, dir)
}

func since(t time.Time) string { return max(0, time.Since(t)).Round(time.Second).String() }

func printStatus(w io.Writer, s dashboard.Snapshot) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	server, webhook, mean, toFix := "not running", "none in 8 days", "", ""
	if s.Serving {
		server = "running"
	}
	if s.LastWebhook != nil {
		webhook = fmt.Sprintf("%s, %s ago", report.Printable(s.LastEvent), since(*s.LastWebhook))
	}
	if s.Fleet.Scored > 0 {
		mean = fmt.Sprint(", mean score ", s.Fleet.Mean)
	}
	if s.Totals.Verified > 0 {
		toFix = fmt.Sprintf(", in %.0f s on average", s.Totals.SecondsToFix)
	}
	fmt.Fprintf(table, "Server\t%s, on Postgres %s\n", server, report.Printable(s.Postgres))
	fmt.Fprintf(table, "Last webhook\t%s\n", webhook)
	fmt.Fprintf(table, "Repositories\t%d, of which %d audited%s\n", s.Fleet.Repositories, s.Fleet.Audited, mean)
	fmt.Fprintf(table, "Repairs, %d days\t%d of %d verified%s; %d merged\n", store.TotalsDays, s.Totals.Verified, s.Totals.Repairs, toFix, s.Totals.Merged)
	fmt.Fprintf(table, "Models, %d days\t%d tokens, $%.2f\n", store.TotalsDays, s.Totals.Tokens, s.Totals.Dollars)
	fmt.Fprint(table, "\nQUEUE\tRUNNING\tWAITING\tRETRYING\tOLDEST\n")
	for _, q := range s.Queues {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.0fs\n", report.Printable(q.Name), q.Running, q.Waiting, q.Retrying, q.OldestSeconds)
	}
	return table.Flush()
}
