package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

const (
	tokenVariable  = "PIPEPROOF_TOKEN"
	serverTimeout  = time.Minute
	maxAnswerBytes = 8 << 20
)

// An outbox holds a command's records until it has printed its result.
type outbox struct {
	records []string
	err     error
}

type outboxKey struct{}

// add encodes a run at once, since its paths are about to be made relative to the current folder.
func (o *outbox) add(run *record.Run) {
	sent, plan := *run, *run.Plan
	sent.Plan, plan.Folder = &plan, ""
	data, err := encodeRun(&sent)
	o.records, o.err = append(o.records, data), errors.Join(o.err, err)
}

// withPublishing gives --publish to the commands that keep a record.
func withPublishing(commands []*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		if !slices.Contains([]string{"audit", "attack", "compare", "run", "fix", "harden", "validate", "solve", "siege"}, cmd.Name()) {
			continue
		}
		server, work := cmd.Flags().String("publish", "", "send the run to the server at `URL`, with the API token in "+tokenVariable), cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if *server == "" {
				return work(cmd, args)
			}
			return publishAfter(cmd, *server, func() error { return work(cmd, args) })
		}
	}
	return commands
}

// publishAfter lets a failed gate keep its exit code. Only a command that passed fails for an unsent record.
func publishAfter(cmd *cobra.Command, address string, work func() error) error {
	server, err := dialServer(address, tokenVariable)
	if err != nil {
		return fmt.Errorf("--publish: %w", err)
	}
	var out outbox
	cmd.SetContext(context.WithValue(cmd.Context(), outboxKey{}, &out))
	result := work()
	for _, data := range out.records {
		var stored struct{ URL string }
		if err := server.call(cmd.Context(), http.MethodPost, "/api/v1/runs", data, &stored); err != nil {
			out.err = errors.Join(out.err, err)
		} else {
			fmt.Fprintln(cmd.ErrOrStderr(), "Published:", report.Printable(stored.URL))
		}
	}
	if out.err == nil {
		return result
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "pipeproof: the run was not published:", out.err)
	if result == nil {
		return reported(exitCannotRun)
	}
	return result
}

// A remote is a server's JSON API.
type remote struct{ origin, token string }

func dialServer(address, variable string) (remote, error) {
	origin, err := config.ParseOrigin(address)
	if err == nil && os.Getenv(variable) == "" {
		err = fmt.Errorf("set %s to a token for %s", variable, origin)
	}
	return remote{origin, os.Getenv(variable)}, err
}

func (r remote) call(ctx context.Context, method, path, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, r.origin+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn a POST into a GET, which then seems to succeed.
	client := http.Client{Timeout: serverTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 != 2 {
		var refusal struct{ Error string }
		_ = decoder.Decode(&refusal) // a proxy's answer need not be JSON
		return errors.New(report.Printable(fmt.Sprintf("%s answered %s. %s", r.origin, response.Status, refusal.Error)))
	}
	if err := decoder.Decode(answer); err != nil {
		return fmt.Errorf("%s is not a Pipeproof server: %w", r.origin, err)
	}
	return nil
}
