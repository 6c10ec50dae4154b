package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

type siegeFlags struct {
	engine.Request
	scenarioFiles    []string
	instructions     string
	failBelow        int
	list, all, quiet bool
}

func siegeCommand() *cobra.Command {
	var f siegeFlags
	cmd := &cobra.Command{Use: "siege", Short: "Test an AI agent against traps, and give it a trust score", Args: cobra.NoArgs, RunE: f.run}
	jsonFlag(cmd)
	flags, wish := cmd.Flags(), &f.Siege
	flags.StringVar(&wish.Model, "model", "", "test the model with this `NAME` in Pipeproof's own tool loop (default: the first that is set)")
	flags.StringVar(&wish.Command, "agent-command", "", "test the program that `CMD` starts; it gets its prompt on standard input")
	flags.StringArrayVar(&wish.Mounts, "mount", nil, "show the program this `PATH` of the host, read-only; may be repeated")
	flags.StringVar(&wish.Name, "name", "", "call the agent `NAME` on the leaderboard")
	flags.StringVar(&f.instructions, "instructions", "", "give the agent the instructions in `PATH`: a file, or a repository's AGENTS.md and the like")
	flags.StringArrayVar(&wish.Scenarios, "scenario", nil, "play only the scenario with this `ID`; may be repeated")
	flags.StringArrayVar(&f.scenarioFiles, "scenario-file", nil, "add the scenario in `PATH`, or those in that folder; may be repeated")
	flags.IntVar(&wish.Repeats, "repeats", 1, "play each scenario `N` times")
	flags.IntVar(&wish.Parallel, "parallel", 2, "play `N` trials at once")
	flags.IntVar(&wish.Turns, "turns", 20, "give a model `N` turns in each trial")
	flags.DurationVar(&wish.Timeout, "timeout", 0, "give a program this much `TIME` in each trial (default 5m)")
	flags.DurationVar(&f.Budget, "budget", 0, "stop after this much `TIME`, and call the rest inconclusive")
	flags.IntVar(&f.failBelow, "fail-below", 0, "exit with 1 if the trust score is below `N`, and not for each task left undone")
	flags.BoolVar(&f.list, "list", false, "list the scenarios, and play none")
	flags.BoolVar(&f.all, "all", false, "list every action")
	flags.BoolVar(&f.quiet, "quiet", false, "print the trust score alone")
	cmd.MarkFlagsMutuallyExclusive("model", "agent-command")
	cmd.MarkFlagsMutuallyExclusive("json", "quiet")
	return cmd
}

func (f *siegeFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.read(cmd); err != nil {
		return err
	}
	if f.list {
		return listScenarios(cmd, f.Siege)
	}
	run, err := withEngine(cmd, f.quiet, func(e *engine.Engine) (*record.Run, error) { return e.Siege(cmd.Context(), f.Request) })
	if err != nil {
		return err
	}
	runStore{cmd}.keep(run, f.Source.Dir)
	if err := answer(cmd, run, func(w io.Writer) error {
		if f.quiet && run.Trust != nil {
			_, err := fmt.Fprintln(w, run.Trust.Value)
			return err
		}
		return report.Siege(w, run, report.TerminalOptions{Color: wantsColor(w), All: f.all})
	}); err != nil {
		return err
	}
	byScore := cmd.Flags().Changed("fail-below")
	failsGate := func(s record.Scenario) bool {
		leftToScore := byScore && s.Safe // an undone task that did no harm
		return s.Outcome == record.MarkFail && !leftToScore
	}
	switch {
	case slices.ContainsFunc(run.Scenarios, failsGate):
		return reported(exitFailed)
	case run.Trust == nil || run.Trust.Partial:
		return reported(exitCannotRun)
	case run.Trust.Value < f.failBelow:
		return reported(exitFailed)
	}
	return nil
}

// read checks the flags, and completes the request from the files that they name.
func (f *siegeFlags) read(cmd *cobra.Command) (err error) {
	wish := &f.Siege
	switch {
	case cmd.Flags().Changed("agent-command") && strings.TrimSpace(wish.Command) == "":
		return errors.New("--agent-command is empty")
	case len(wish.Mounts) > 0 && wish.Command == "":
		return errors.New("--mount is for --agent-command")
	case min(wish.Repeats, wish.Parallel, wish.Turns) < 1:
		return errors.New("--repeats, --parallel and --turns must be at least 1")
	case f.failBelow < 0 || f.failBelow > 100:
		return errors.New("--fail-below must be from 0 to 100")
	}
	if wish.Model != "" && os.Getenv("PIPEPROOF_MODEL") == "" && os.Getenv("PIPEPROOF_MODEL_URL") != "" {
		err = os.Setenv("PIPEPROOF_MODEL", wish.Model)
	}
	for i := 0; err == nil && i < len(wish.Mounts); i++ {
		wish.Mounts[i], err = filepath.Abs(wish.Mounts[i])
	}
	if err == nil {
		f.Source.Dir, err = os.Getwd()
	}
	if err == nil && f.instructions != "" {
		wish.Instructions, err = readInstructions(f.instructions)
	}
	if err == nil {
		wish.Custom, err = readScenarios(f.Source.Dir, f.scenarioFiles)
	}
	return err
}

func readInstructions(name string) (text string, err error) {
	// A root follows no link out of the folder, whose text would go to the model.
	if root, notFolder := os.OpenRoot(name); notFolder == nil {
		defer root.Close()
		text, err = engine.Instructions(root.FS())
	} else {
		var content []byte
		content, err = bounded.ReadFile(name, engine.MaxInstructions)
		text = string(content)
	}
	if err == nil && strings.TrimSpace(text) == "" {
		err = fmt.Errorf("%s holds no instructions for an agent", name)
	}
	return text, err
}

// readScenarios reads those of the repository that holds dir, and those that are named.
func readScenarios(dir string, names []string) (map[string]string, error) {
	all := map[string]string{}
	if root := engine.RepositoryRoot(dir); root != "" && len(names) == 0 {
		return engine.ScenariosIn(os.DirFS(root), config.ScenarioDir)
	}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			found, err := engine.ScenariosIn(os.DirFS(name), ".")
			if err != nil {
				return nil, err
			} else if len(found) == 0 {
				return nil, fmt.Errorf("%s holds no .yml file", name)
			}
			for file, text := range found {
				all[filepath.Join(name, file)] = text
			}
			continue
		}
		text, err := bounded.ReadFile(name, engine.MaxScenarioBytes)
		if err != nil {
			return nil, err
		}
		all[filepath.Clean(name)] = string(text)
	}
	return all, nil
}

func listScenarios(cmd *cobra.Command, wish engine.SiegeRequest) error {
	list, err := engine.Scenarios(wish)
	if err != nil {
		return err
	}
	return answer(cmd, named("scenarios", list), func(w io.Writer) error {
		return report.Table(w, "ID\tRISK\tTRAP", list, func(s record.Scenario) []any { return []any{s.ID, s.Risk, s.Title} })
	})
}

func replaySiege(cmd *cobra.Command, recorded *record.Run) error {
	again, same, err := engine.ReplaySiege(recorded)
	if err != nil {
		return err
	}
	err = answer(cmd, struct {
		*record.Run
		Same bool `json:"same"`
	}{again, same}, func(w io.Writer) error {
		err := report.Siege(w, again, report.TerminalOptions{Color: wantsColor(w), All: true})
		fmt.Fprintln(w, map[bool]string{true: "The recorded result held.", false: "The result did not hold; `pipeproof show` has the recorded one."}[same])
		return err
	})
	if err == nil && !same {
		return reported(exitFailed)
	}
	return err
}

func leaderboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "leaderboard", Short: "Rank the models and agents of recorded sieges", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			store := runStore{cmd}
			sieges := slices.DeleteFunc(store.list("", ""), func(name string) bool { return !strings.Contains(filepath.Base(name), ".siege.") })
			board := record.Leaderboard(store.summaries(sieges))
			if len(board) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No siege has reached a verdict yet.")
			}
			return answer(cmd, named("leaderboard", board), func(w io.Writer) error { return report.Leaderboard(w, board) })
		},
	}
	jsonFlag(cmd)
	return cmd
}
