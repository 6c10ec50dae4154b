package publish

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"net/http"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

const maxSARIFBytes = 10 << 20 // after gzip

// ErrNoCodeScanning means that a repository's plan or settings rule out SARIF.
const ErrNoCodeScanning = forge.Refusal("code scanning is not enabled for this repository")

// SARIF uploads a commit's findings to code scanning. A second upload for the
// same commit and ref replaces the first. GitHub processes it later, and id names it until then.
func (p *Publisher) SARIF(ctx context.Context, repo task.Repo, ref, commit string, document []byte) (id string, err error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err = zip.Write(document)
	if err = errors.Join(err, zip.Close()); err != nil {
		return "", err
	}
	if packed.Len() > maxSARIFBytes {
		return "", forge.Refusal("it is larger than GitHub's limit of 10 MB")
	}
	err = p.write(ctx, repo, ghapp.Permissions{"security_events": "write"}, func(s session) error {
		upload, _, err := s.CodeScanning.UploadSarif(ctx, s.owner, s.name, &github.SarifAnalysis{
			CommitSHA: &commit, Ref: &ref, Sarif: new(base64.StdEncoding.EncodeToString(packed.Bytes())),
		})
		if ghapp.Status(err) == http.StatusForbidden && ghapp.IsPermanent(err) {
			return ErrNoCodeScanning
		}
		id = upload.GetID()
		return err
	})
	return id, err
}
