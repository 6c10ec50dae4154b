package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxRecordBytes    = 16 << 20
	maxRecordElements = 200_000
	maxRunID          = 64
)

// publishRun takes a record from the command line. It is shown, marked as such, and
// never counts towards a score, a check or the fix cache.
func (s *server) publishRun(c *call) error {
	repo := c.viewer.publishesTo
	if repo == nil {
		return forbidden("Publishing a run needs a repository's API token.")
	}
	data, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxRecordBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problem{http.StatusRequestEntityTooLarge, "The record is larger than 16 MiB."}
	} else if err != nil {
		return badInput("The record could not be read: %v.", err)
	}
	run, err := parseRecord(data)
	if err != nil {
		return err
	}
	run.Repository = repo.Name
	s.Redactor.Run(run)
	if err := s.Store.SavePublishedRun(c.ctx, repo.ID, run); errors.Is(err, store.ErrRunExists) {
		return problem{http.StatusConflict, "The run's ID is taken."}
	} else if err != nil {
		return err
	}
	return c.json(http.StatusCreated, map[string]string{"run_id": run.ID, "url": cmp.Or(s.Vault.URL(), c.origin()) + "/runs/" + run.ID})
}

// parseRecord checks the parts that end up in addresses, commands and columns.
func parseRecord(data []byte) (*record.Run, error) {
	if bounded.CountJSON(data).Entries > maxRecordElements {
		return nil, problem{http.StatusRequestEntityTooLarge, "The record has more than " + count(maxRecordElements) + " entries."}
	}
	// It is stored as Go writes JSON, which is how the command line sends it.
	stored := len(data)
	for _, r := range string(data) {
		if r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029' || r == utf8.RuneError {
			stored += len(`\u003c`) - 1
		}
	}
	if stored > maxRecordBytes {
		return nil, problem{http.StatusRequestEntityTooLarge, "The record is larger than 16 MiB once its text is escaped."}
	}
	var run record.Run
	err := json.Unmarshal(data, &run)
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	outOfRange := func(value int) bool { return value < 0 || value > 100 }
	badScore := run.Score != nil && outOfRange(run.Score.Value)
	badTrust := run.Trust != nil && outOfRange(run.Trust.Value)
	switch {
	case err != nil:
		return nil, badInput("The body is not the record of a run: %v.", err)
	case run.Schema != record.Schema:
		return nil, badInput("The record has schema %d, and this server reads %d.", run.Schema, record.Schema)
	case run.ID == "" || len(run.ID) > maxRunID || run.ID[0] == '-' || strings.Trim(run.ID, digits+letters+"-") != "":
		return nil, badInput("The run_id must have 1 to %d lower-case letters, digits and hyphens.", maxRunID)
	case !slices.Contains(runKinds(), run.Kind):
		return nil, badInput("The kind must be one of %v.", runKinds())
	case len(run.Commit) > 64 || strings.Trim(run.Commit, digits+"abcdef") != "":
		return nil, badInput("The commit must be a hash, or empty.")
	case run.Started.Before(time.Unix(0, 0)) || run.Started.After(time.Now().Add(24*time.Hour)):
		return nil, badInput("The time in started is missing, or lies in the future.")
	case badScore || badTrust:
		return nil, badInput("A score must be from 0 to 100.")
	}
	// The folder is on the sender's machine.
	run.Plan = cmp.Or(run.Plan, &record.Plan{})
	run.Plan.Folder = ""
	return &run, nil
}
