package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
)

// maxEventBytes is GitHub's cap on a webhook's payload.
const maxEventBytes = 25 << 20

// giveCircumstances adds the flags that tell jobs what only GitHub knows.
func giveCircumstances(cmd *cobra.Command, req *engine.Request) {
	flags := cmd.Flags()
	flags.Var(assignments{&req.Settings.Vars}, "var", "set a repository variable, as `NAME=VALUE` (repeatable)")
	flags.Var(assignments{&req.Settings.Secrets}, "secret", "set a harmless secret, which the repository's code can read, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&req.Settings.Event.Name, "event", "", "start workflows with the event of this `NAME`, such as pull_request")
	flags.Var(assignments{&req.Settings.Event.Fields}, "event-field", "set a part of github.event, as `PATH=VALUE`, such as pull_request.title=Fix (repeatable)")
	flags.Func("event-file", "take github.event from the JSON in `FILE`", func(name string) (err error) {
		req.Event, err = readEventFile(name)
		return err
	})
}

// giveAsOf takes a date to mean its end, since a job of that day may have seen any of its releases.
func giveAsOf(cmd *cobra.Command, req *engine.Request) {
	cmd.Flags().Func("as-of", "hide the releases made after `TIME`, a date or RFC 3339", func(text string) (err error) {
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			req.AsOf = day.Add(24*time.Hour - time.Second)
			return nil
		}
		if req.AsOf, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("it must be a date such as 2024-01-31, or a time such as 2024-01-31T12:00:00Z")
		}
		return nil
	})
}

func readEventFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := bounded.Read(file, maxEventBytes)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, new(map[string]json.RawMessage)); err != nil {
		return nil, fmt.Errorf("it must hold a JSON object: %w", err)
	}
	return data, nil
}

// withFlags lays the settings that flags gave over those of the file.
func withFlags(file, flags config.Repo) config.Repo {
	file.RequiredChecks = append(file.RequiredChecks, flags.RequiredChecks...)
	file.Vars, file.Secrets = overlaid(file.Vars, flags.Vars), overlaid(file.Secrets, flags.Secrets)
	// The file's fields describe the file's event.
	if file.Event.Name != "" && cmp.Or(flags.Event.Name, file.Event.Name) != file.Event.Name {
		file.Event.Fields = nil
	}
	file.Event = config.Event{Name: cmp.Or(flags.Event.Name, file.Event.Name), Fields: overlaid(file.Event.Fields, flags.Event.Fields)}
	return file
}

// overlaid ignores case in names, as GitHub does.
func overlaid(under, over map[string]string) map[string]string {
	if len(over) == 0 {
		return under
	}
	all := maps.Clone(over)
	for name, value := range under {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(over)), func(other string) bool { return strings.EqualFold(name, other) }) {
			all[name] = value
		}
	}
	return all
}

// assignments is a repeatable NAME=VALUE flag. Unlike pflag's own, it leaves commas and quotes in a value alone.
type assignments struct{ into *map[string]string }

func (a assignments) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("it must have the form NAME=VALUE")
	}
	*a.into = overlaid(*a.into, map[string]string{name: value})
	return nil
}

func (assignments) String() string { return "" }

func (assignments) Type() string { return "assignment" }
