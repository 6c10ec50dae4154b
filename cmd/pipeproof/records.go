package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func jsonFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("json", false, "print the result as one JSON object")
}

// answer prints a result as JSON when that was asked for, and else for a person.
func answer(cmd *cobra.Command, result any, text func(io.Writer) error) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return report.JSON(cmd.OutOrStdout(), result)
	}
	return text(cmd.OutOrStdout())
}

func named(key string, value any) map[string]any {
	return map[string]any{"schema": record.Schema, key: value}
}

// folderOf is the repository that holds a path, which is what records are kept under.
func folderOf(path string) (string, error) {
	dir, err := filepath.Abs(path)
	return cmp.Or(engine.RepositoryRoot(dir), dir), err
}

// rebase makes paths that are relative to one folder relative to another.
func rebase(run *record.Run, from, to string) {
	from, _ = filepath.Abs(from) // with no current folder, Rel fails and the paths stay
	to, _ = filepath.Abs(to)
	if prefix, err := filepath.Rel(to, from); err == nil && prefix != "." {
		run.Rebase(filepath.ToSlash(prefix))
	}
}

func showCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "show RUN", Short: "Show a recorded run: its id, the start of one, or last", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := runStore{cmd}.find(args[0])
			if err != nil {
				return err
			}
			rebase(run, run.Plan.Folder, ".")
			return answer(cmd, run, func(w io.Writer) error {
				fmt.Fprintln(w, report.Printable(fmt.Sprintf("Run %s: %s in %s", run.ID, run.Kind, run.Plan.Folder)))
				switch {
				case run.Repair != nil:
					return errors.Join(report.Repair(w, run.Repair), report.Walkthrough(w, run.Search, all))
				case run.Search != nil:
					return errors.Join(report.Walkthrough(w, run.Search, all), report.Search(w, run.Search))
				case run.Siege != nil:
					return report.Siege(w, run, report.TerminalOptions{Color: wantsColor(w), All: all})
				case run.Hardening != nil:
					return report.Hardening(w, run.Hardening)
				case run.Kind == record.KindValidate:
					return report.Threats(w, run)
				case run.Kind == record.KindRun:
					return report.Jobs(w, run, all)
				default:
					return report.Terminal(w, run, report.TerminalOptions{Color: wantsColor(w), All: all})
				}
			})
		},
	}
	jsonFlag(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "list every finding, experiment and log")
	return cmd
}

// folderCommand makes a command that reads the records of the repository that holds PATH.
func folderCommand(name, short string, work func(cmd *cobra.Command, folder string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " [PATH]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, err := folderOf(append(args, ".")[0])
			if err != nil {
				return err
			}
			if len(runStore{cmd}.list("", record.Fingerprint(folder))) == 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "No run has been recorded in %s.\n", folder)
			}
			return work(cmd, folder)
		},
	}
	jsonFlag(cmd)
	return cmd
}

func trendCommand() *cobra.Command {
	return folderCommand("trend", "Show how a repository's score has moved", func(cmd *cobra.Command, folder string) error {
		points := record.Trend(runStore{cmd}.of(folder))
		return answer(cmd, named("trend", points), func(w io.Writer) error {
			return report.Table(w, "RUN\tSCORE\tGRADE\tCHANGE\tFINDINGS\tSTATIC ONLY\tLIMITED", points, func(p record.Point) []any {
				change := ""
				if p.Change != nil {
					change = fmt.Sprintf("%+d", *p.Change)
				}
				return []any{p.Run, p.Score.Value, p.Score.Grade, change, p.Findings, p.Score.StaticOnly, p.Limited}
			})
		})
	})
}

func evolutionCommand() *cobra.Command {
	return folderCommand("evolution", "Show which kinds of fault pay in a repository", func(cmd *cobra.Command, folder string) error {
		kinds := record.Evolution(runStore{cmd}.history(folder))
		return answer(cmd, named("kinds", kinds), func(w io.Writer) error {
			return report.Table(w, "KIND\tAGENT\tFITNESS\tTRIES\tPROVED\tRETIRED\tPROMOTED\tSHADOW\tWINS", kinds, func(f record.Fitness) []any {
				return []any{f.Kind, f.Agent, f.Value, f.Tries, f.Proved, f.Retired, f.Promoted, f.Shadow, f.Wins}
			})
		})
	})
}

func badgeCommand() *cobra.Command {
	return folderCommand("badge", "Print a repository's latest score as an SVG image", func(cmd *cobra.Command, folder string) error {
		for _, p := range slices.Backward(record.Trend(runStore{cmd}.of(folder))) {
			if !p.Limited {
				svg := report.ScoreBadge(p.Score)
				return answer(cmd, map[string]any{"schema": record.Schema, "run_id": p.Run, "score": p.Score, "svg": svg}, func(w io.Writer) error {
					_, err := io.WriteString(w, svg)
					return err
				})
			}
		}
		return fmt.Errorf("there is no score for the whole of %s; audit or attack it first", folder)
	})
}

func patternsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "patterns", Short: "Show the findings that recur across runs and repositories", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			store := runStore{cmd}
			patterns := record.Patterns(store.summaries(store.list("", "")))
			return answer(cmd, named("patterns", patterns), func(w io.Writer) error {
				return report.Table(w, "RULE\tWORST\tPROVED\tREPOSITORIES\tRUNS\tLAST SEEN", patterns, func(p record.Pattern) []any {
					return []any{p.Rule, p.Severity, p.Proved, len(p.Repositories), p.Runs, p.LastSeen.Format(time.DateOnly)}
				})
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}
