package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app/action"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// actionCommand is what deploy/action runs. Its inputs come in variables, so that no shell sees them.
func actionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "action work|publish", Short: "Do one step of the GitHub Action", Hidden: true,
		Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{"work", "publish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			step, err := actionFromEnv()
			if err != nil {
				return err
			}
			handover := filepath.Join(os.Getenv("RUNNER_TEMP"), "pipeproof-result.json")
			if args[0] == "publish" {
				return publishStep(cmd, step, handover)
			}
			_, err = withEngine(cmd, false, func(e *engine.Engine) (*record.Run, error) {
				step.Engine = e
				result, err := step.Work(cmd.Context())
				if err != nil {
					return nil, err
				}
				data, err := json.Marshal(result)
				return nil, errors.Join(err, os.WriteFile(handover, data, 0o600))
			})
			return err
		},
	}
}

func actionFromEnv() (*action.Action, error) {
	input := func(name string) string { return strings.TrimSpace(os.Getenv("INPUT_" + name)) }
	failBelow, err := strconv.Atoi(cmp.Or(input("FAIL_BELOW"), "0"))
	if err != nil || failBelow < 0 || failBelow > 100 {
		return nil, fmt.Errorf("fail-below is %q, but must be a whole number from 0 to 100", input("FAIL_BELOW"))
	}
	host, err := config.HostFromEnv()
	if err != nil {
		return nil, err
	}
	return action.New(action.Inputs{
		Mode: input("MODE"), FailBelow: failBelow, Comment: input("COMMENT") == "true", SARIF: input("SARIF") == "true",
		AgentCommand: input("AGENT_COMMAND"), Scenarios: strings.Fields(input("SCENARIOS")), ReadToken: input("READ_TOKEN"), WriteToken: input("WRITE_TOKEN"),
	}, host)
}

func publishStep(cmd *cobra.Command, step *action.Action, handover string) error {
	data, err := os.ReadFile(handover)
	if err != nil {
		return err
	}
	var result action.Result
	if err := json.Unmarshal(data, &result); err != nil {
		return err
	}
	failed := step.Publish(cmd.Context(), &result)
	var outputs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(result.Outputs)) {
		fmt.Fprintf(&outputs, "%s=%s\n", name, result.Outputs[name])
	}
	if err := errors.Join(failed, appendTo("GITHUB_STEP_SUMMARY", result.Summary+"\n"), appendTo("GITHUB_OUTPUT", outputs.String())); err != nil {
		return cannotRun{err}
	} else if result.Failure != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "Failed: %s. The job's summary has the details.\n", result.Failure)
		return reported(exitFailed)
	}
	return nil
}

func appendTo(variable, text string) error {
	file, err := os.OpenFile(os.Getenv(variable), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
