package fakehub

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
)

const (
	maxSARIFBytes   = 10 << 20 // after gzip
	maxSARIFRuns    = 20
	maxSARIFResults = 25000
)

// SARIFUpload is an accepted upload to code scanning.
type SARIFUpload struct {
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
	// Results counts the results in Document.
	Results  int    `json:"results"`
	Document []byte `json:"-"`
	// Failed is set for one that is taken and then dropped, since it says that its run was not successful.
	// See github/codeql-action pull request 1732.
	Failed bool `json:"failed,omitempty"`

	id string
}

func uploadSARIF(c *call) reply {
	if c.repo.NoCodeScanning {
		return refuse(http.StatusForbidden, "Advanced Security must be enabled for this repository to use code scanning.")
	}
	var request struct {
		Commit     string `json:"commit_sha"`
		Ref, SARIF string
	}
	if !c.decode(&request) {
		return badJSON()
	}
	if _, err := c.repo.git.Line(c.Context(), "merge-base", "--is-ancestor", "--end-of-options", request.Commit, request.Ref); err != nil {
		return refuse(http.StatusNotFound, "The commit was not found on that ref.")
	}
	packed, err := base64.StdEncoding.DecodeString(request.SARIF)
	if len(packed) > maxSARIFBytes {
		return refuse(http.StatusRequestEntityTooLarge, "The SARIF file is too large.")
	}
	upload := &SARIFUpload{Ref: request.Ref, Commit: request.Commit}
	if err = errors.Join(err, upload.read(packed)); err != nil {
		return refuse(http.StatusBadRequest, "Invalid SARIF: "+err.Error())
	}
	c.repo.uploads = append(c.repo.uploads, upload)
	upload.id = fmt.Sprint(c.repo.hub.nextID())
	return reply{http.StatusAccepted, object{"id": upload.id, "url": c.repo.url("/code-scanning/sarifs/" + upload.id)}}
}

func getSARIF(c *call) reply {
	switch upload := find(c.repo.uploads, func(u *SARIFUpload) bool { return u.id == c.PathValue("sarif_id") }); {
	case upload == nil:
		return notFound()
	case upload.Failed:
		return reply{http.StatusOK, object{"processing_status": "failed", "errors": []string{"unsuccessful execution"}}}
	}
	return reply{http.StatusOK, object{"processing_status": "complete"}}
}

func (u *SARIFUpload) read(packed []byte) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	if u.Document, err = io.ReadAll(io.LimitReader(reader, maxRequestBytes)); err != nil {
		return err
	}
	var report sarif.Report
	if err := json.Unmarshal(u.Document, &report); err != nil {
		return err
	}
	if report.Version != "2.1.0" || len(report.Runs) == 0 || len(report.Runs) > maxSARIFRuns {
		return fmt.Errorf("it must be version 2.1.0 with 1 to %d runs", maxSARIFRuns)
	}
	for _, run := range report.Runs {
		if len(run.Results) > maxSARIFResults {
			return fmt.Errorf("a run has more than %d results", maxSARIFResults)
		}
		for _, result := range run.Results {
			if result.Message == nil || len(result.Locations) == 0 {
				return errors.New("a result lacks its message or location")
			}
		}
		u.Results += len(run.Results)
		for _, invocation := range run.Invocations {
			u.Failed = u.Failed || invocation.ExecutionSuccessful != nil && !*invocation.ExecutionSuccessful
		}
	}
	if u.Failed {
		u.Results = 0
	}
	return nil
}
