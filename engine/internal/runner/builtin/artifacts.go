package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

func init() {
	actions["actions/upload-artifact"] = action(step.uploadArtifact)
	actions["actions/download-artifact"] = action(step.downloadArtifact)
}

// artifactID is a number, as on GitHub, that is the same in every run.
func artifactID(name string) string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(name))) }

func (s step) uploadArtifact(ctx context.Context) error {
	name := cmp.Or(s.input("name"), "artifact")
	files, root, err := s.Glob(ctx, running.Lines(s.input("path")))
	if err != nil {
		return err
	}
	if !s.flag("include-hidden-files") {
		files = slices.DeleteFunc(files, func(file string) bool { return strings.Contains(strings.TrimPrefix(file, root), "/.") })
	}
	if len(files) == 0 {
		message := fmt.Sprintf("No files were found with the provided path: %s.", s.input("path"))
		if s.input("if-no-files-found") == "error" {
			return running.Failure(message)
		}
		s.Log("##[warning]" + message)
		return nil
	}
	// From version 4, an artifact cannot be changed once it is made.
	mustBeNew := s.major() >= 4 && !s.flag("overwrite")
	if mustBeNew && slices.Contains(s.Stored(running.Artifact), name) {
		return running.Failure(fmt.Sprintf("(409) Conflict: this workflow run already has an artifact named %s.", name))
	}
	s.Log(fmt.Sprintf("Uploaded %d files as %s", len(files), name))
	s.SetOutput("artifact-id", artifactID(name))
	// GitHub zips artifacts, which follows links and loses the executable bit.
	return s.Store(ctx, running.Item{Kind: running.Artifact, Name: name}, root, files, "--dereference", "--mode=a-x+X,u+rw")
}

func (s step) downloadArtifact(ctx context.Context) error {
	if s.input("run-id") != "" && s.input("github-token") != "" {
		return errors.New("it takes an artifact from another run, which only GitHub has; " + running.GiveCommand)
	}
	names := slices.DeleteFunc(s.Stored(running.Artifact), func(name string) bool { return !s.selectsArtifact(name) })
	if asked := s.input("name", "artifact-ids"); asked != "" && len(names) == 0 {
		return running.Failure("Unable to download artifact(s): Artifact not found for name: " + asked)
	}
	dir := s.Path(s.input("path"))
	s.SetOutput("download-path", dir)
	// From version 5, an only match gets no folder of its own.
	isOnlyMatch := len(names) == 1 && s.major() >= 5
	shareFolder := s.input("name") != "" || s.flag("merge-multiple") || isOnlyMatch
	for _, name := range names {
		target := path.Join(dir, name)
		if shareFolder {
			target = dir
		}
		if err := s.Fetch(ctx, running.Item{Kind: running.Artifact, Name: name}, target); err != nil {
			return err
		}
	}
	return nil
}

func (s step) selectsArtifact(name string) bool {
	switch {
	case s.input("name") != "":
		return name == s.input("name")
	case s.input("artifact-ids") != "":
		return slices.Contains(s.list("artifact-ids"), artifactID(name))
	default:
		return doublestar.MatchUnvalidated(cmp.Or(s.input("pattern"), "*"), name)
	}
}
