package main

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/doctor"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/report"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try what Pipeproof needs of this machine, and say how to mend it",
		Long:  "Doctor starts a sandbox and a database, and asks each package registry for a page. With an App's credentials it checks that App on GitHub.\nIt exits with 3 if a check fails, and with 0 on warnings.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := config.HostFromEnv()
			if err != nil {
				return err
			}
			result := doctor.Examine(cmd.Context(), host, os.Getenv("DATABASE_URL"), func() []doctor.Check {
				settings, err := config.ServerFromEnv()
				if err != nil {
					return []doctor.Check{{Name: "server-settings", Status: doctor.Fail, Detail: err.Error(), Mend: "Correct that variable"}}
				}
				return app.ExamineInstallation(cmd.Context(), settings)
			})
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if asJSON {
				err = report.JSON(cmd.OutOrStdout(), result)
			} else {
				err = printChecks(cmd.OutOrStdout(), result.Checks)
			}
			if err == nil && !result.OK {
				return reported(exitCannotRun)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as one JSON object")
	return cmd
}

func printChecks(out io.Writer, checks []doctor.Check) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, check := range checks {
		fmt.Fprintf(table, "%s\t%s\t%s\n", check.Status, check.Name, report.Printable(check.Detail))
		if check.Mend != "" {
			fmt.Fprintf(table, "\t\t%s\n", check.Mend)
		}
	}
	return table.Flush()
}
