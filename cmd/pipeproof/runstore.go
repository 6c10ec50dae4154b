package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Records past these limits are not read.
const (
	maxRecordBytes   = 96 << 20
	maxRecordEntries = 300_000
)

// maxHistory bounds the earlier attacks that an attack learns from.
const maxHistory = 50

// A runStore keeps each run in a file named ID.KIND.FOLDER.json, where FOLDER is a hash, so that listing reads none of them.
type runStore struct{ cmd *cobra.Command }

func runsDir() (string, error) {
	host, err := config.HostFromEnv()
	return filepath.Join(host.DataDir, "runs"), err
}

func (s runStore) warn(what string, err error) {
	fmt.Fprintf(s.cmd.ErrOrStderr(), "pipeproof: warning: %s: %v\n", what, err)
}

// keep saves a run whose paths are relative to the folder. The result matters more than its record, so a failure only warns.
func (s runStore) keep(run *record.Run, folder string) {
	run.Plan = cmp.Or(run.Plan, &record.Plan{})
	if folder != "" {
		run.Plan.Folder = folder
	}
	if folder != "" && run.Commit != "" {
		_, unknown := hostgit.Repo{Dir: folder}.Resolve(s.cmd.Context(), run.Commit)
		run.Plan.Uncommitted = unknown != nil
	}
	if err := writeRun(run); err != nil {
		s.warn("the run was not recorded", err)
	}
	if out, ok := s.cmd.Context().Value(outboxKey{}).(*outbox); ok {
		out.add(run)
	}
}

// encodeRun returns a record's JSON without this process's secrets.
func encodeRun(run *record.Run) (string, error) {
	var data strings.Builder
	err := json.NewEncoder(&data).Encode(run)
	redactor := record.NewRedactor(os.Getenv("GH_TOKEN"), os.Getenv("GITHUB_TOKEN"), os.Getenv("PIPEPROOF_MODEL_KEY"), os.Getenv(tokenVariable))
	return redactor.Text(data.String()), err
}

func writeRun(run *record.Run) error {
	dir, err := runsDir()
	if err != nil {
		return err
	}
	data, err := encodeRun(run)
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".unfinished-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(data)
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), filepath.Join(dir, fmt.Sprintf("%s.%s.%s.json", run.ID, run.Kind, record.Fingerprint(run.Plan.Folder))))
}

// list returns the files whose names have a prefix and a suffix, in the order in which they were written.
func (s runStore) list(prefix, suffix string) (names []string) {
	dir, err := runsDir()
	entries, unlisted := os.ReadDir(dir)
	if err = cmp.Or(err, unlisted); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.warn("the records cannot be listed", err)
		return nil
	}
	written := map[string]int64{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !strings.HasSuffix(entry.Name(), suffix+".json") {
			continue
		}
		if info, err := entry.Info(); err == nil {
			name := filepath.Join(dir, entry.Name())
			names, written[name] = append(names, name), info.ModTime().UnixNano()
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(written[a], written[b]) })
	return names
}

func readRun(name string) (*record.Run, error) {
	data, err := bounded.ReadFile(name, maxRecordBytes)
	if err != nil {
		return nil, err
	} else if bounded.CountJSON(data).Entries > maxRecordEntries {
		return nil, fmt.Errorf("%s has more than the limit of %d entries in its lists", name, maxRecordEntries)
	}
	// Unmarshal fills in what it can, so a newer schema is named even where a later field does not fit.
	var run record.Run
	switch err := json.Unmarshal(data, &run); {
	case run.Schema > record.Schema:
		return nil, fmt.Errorf("%s has schema %d, and needs a newer Pipeproof", name, run.Schema)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	case run.Schema < 1 || run.ID == "" || run.Plan == nil:
		return nil, fmt.Errorf("%s is not the record of a run", name)
	}
	return &run, nil
}

// summaries reads runs without their events and logs, and names those that it cannot.
func (s runStore) summaries(names []string) (runs []*record.Run) {
	for _, name := range names {
		run, err := readRun(name)
		if err != nil {
			s.warn("a record was left out", err)
			continue
		}
		run.Events = nil
		for i := range run.Jobs {
			run.Jobs[i].Log = ""
		}
		for i := range run.Experiments {
			run.Experiments[i].Log = ""
		}
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b *record.Run) int { return a.Finished.Compare(b.Finished) })
	return runs
}

func (s runStore) of(folder string) []*record.Run {
	return s.summaries(s.list("", record.Fingerprint(folder)))
}

func (s runStore) history(folder string) []*record.Run {
	names := s.list("", string(record.KindAttack)+"."+record.Fingerprint(folder))
	return s.summaries(names[max(0, len(names)-maxHistory):])
}

// ofCommit returns a folder's recent attacks and proofs of one commit.
func (s runStore) ofCommit(folder, commit string) []*record.Run {
	proofs := s.list("", string(record.KindProve)+"."+record.Fingerprint(folder))
	runs := slices.Concat(s.history(folder), s.summaries(proofs[max(0, len(proofs)-maxHistory):]))
	return slices.DeleteFunc(runs, func(run *record.Run) bool { return run.Commit != commit })
}

// maxRepairs bounds the earlier repairs that serve as the fix cache.
const maxRepairs = 200

// repairs are those of this folder, and of every clone that has a remote. The engine keeps the ones of its own repository.
func (s runStore) repairs(folder string) []*record.Run {
	names := slices.DeleteFunc(s.list("", ""), func(name string) bool {
		return !strings.Contains(filepath.Base(name), "."+string(record.KindRepair)+".")
	})
	return slices.DeleteFunc(s.summaries(names[max(0, len(names)-maxRepairs):]), func(run *record.Run) bool {
		return run.Plan.Folder != folder && strings.HasPrefix(run.Repository, "local/")
	})
}

// find takes a run's id, the start of one, "last", or a record's file, which is taken to be of the current repository.
func (s runStore) find(id string) (*record.Run, error) {
	if strings.HasSuffix(id, ".json") {
		run, err := readRun(id)
		if err == nil {
			run.Plan.Folder, err = folderOf(".")
		}
		return run, err
	}
	if id == "last" {
		for _, name := range slices.Backward(s.list("", "")) {
			run, err := readRun(name)
			if err == nil {
				return run, nil
			}
			s.warn("a record was left out", err)
		}
		return nil, errors.New("no run has been recorded yet")
	}
	switch names := s.list(id, ""); len(names) {
	case 0:
		return nil, fmt.Errorf("there is no run %q; `pipeproof trend` lists a repository's runs", id)
	case 1:
		return readRun(names[0])
	default:
		return nil, fmt.Errorf("%d runs begin with %q; give more of the id", len(names), id)
	}
}
