package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// A storage holds the artifacts and caches that jobs of one workflow run hand to each other.
type storage map[running.Item]storedItem

type storedItem struct {
	// file is the host path of a tar that a sandbox made, which only a sandbox ever opens.
	file string
	from *Leg
	// serial is higher for an item that was stored later.
	serial int64
}

// add copies the items of one kind from another storage.
func (s storage) add(other storage, kind running.Kind) {
	for item, stored := range other {
		if item.Kind == kind {
			s[item] = stored
		}
	}
}

// Handover is an artifact or a cache that passes from one job to another.
type Handover struct {
	Name  string
	Cache bool
	From  *Leg
	// Step is the one that takes it.
	Step int
}

func (j *jobRun) handover(item running.Item, stored storedItem) Handover {
	return Handover{Name: item.Name, Cache: item.Kind == running.Cache, From: stored.from, Step: len(j.results)}
}

// visible is what the job can take.
func (j *jobRun) visible() storage {
	all := maps.Clone(j.leg.storage)
	if earlier := j.options.CachesOf; earlier != nil {
		all.add(earlier.stored, running.Cache)
	}
	maps.Copy(all, j.stored)
	if withhold := j.options.Withhold; withhold != nil {
		maps.DeleteFunc(all, func(item running.Item, stored storedItem) bool { return withhold(j.handover(item, stored)) })
	}
	return all
}

func (j *jobRun) Stored(kind running.Kind) (names []string) {
	all := j.visible()
	byAge := func(a, b running.Item) int { return cmp.Compare(all[a].serial, all[b].serial) }
	for _, item := range slices.SortedFunc(maps.Keys(all), byAge) {
		if item.Kind == kind {
			names = append(names, item.Name)
		}
	}
	return names
}

// maxStoredBytes bounds what all of a run's jobs keep on the host's disk.
const maxStoredBytes = 10 << 30

func (j *jobRun) Store(ctx context.Context, item running.Item, root string, files []string, tarFlags ...string) error {
	var list strings.Builder
	for _, file := range files {
		list.WriteString("./" + strings.TrimPrefix(file, root) + "\x00")
	}
	// The archive passes through the sandbox's disk, so that the disk cap bounds it, and comes out in pieces, so that the output cap does not.
	const piecesDir = running.TempDir + "/_stored"
	listing, err := j.Shell(ctx, strings.NewReader(list.String()), `root=$1 out=$2; shift 2; rm -rf "$out"; mkdir -p "$out"
		tar -C "$root" --null --ignore-failed-read "$@" -T - -cf - | split -b 4m -a 4 - "$out/"; ls "$out"`, append([]string{root, piecesDir}, tarFlags...)...)
	if err != nil {
		return err
	}
	archive, err := os.CreateTemp(j.workspace.Scratch, "stored-")
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, piece := range running.Lines(listing) {
		data, err := j.ReadFile(ctx, path.Join(piecesDir, piece))
		if err != nil {
			return err
		}
		if j.workspace.storedBytes.Add(int64(len(data))) > maxStoredBytes {
			return errors.New("the run's artifacts and caches come to more than 10 GiB")
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	j.stored[item] = storedItem{file: archive.Name(), from: j.leg, serial: j.workspace.storedItems.Add(1)}
	_, err = j.Shell(ctx, nil, `rm -rf "$1"`, piecesDir)
	return errors.Join(err, archive.Close())
}

func (j *jobRun) Fetch(ctx context.Context, item running.Item, dir string) error {
	stored := j.visible()[item]
	j.fetched = append(j.fetched, j.handover(item, stored))
	archive, err := os.Open(stored.file)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = j.Shell(ctx, archive, `mkdir -p "$1"; tar -xf - -C "$1"`, dir)
	return err
}

// CacheIsWanted saves the time of packing a cache that nothing would restore.
func (c *call) CacheIsWanted() bool {
	for _, job := range slices.Concat(c.leg.Job.Workflow.Jobs, c.leg.Caller.Workflow.Jobs) {
		// Only a job that waits for another can count on its cache.
		mayFollow := len(job.Needs) > 0 && job != c.leg.Job && job != c.leg.Caller
		if mayFollow && hasUnseenSteps(job) {
			return true
		}
		for _, step := range job.Steps {
			if step != c.step && usesOneOf(step.Uses, []string{"actions/cache", "actions/cache/restore"}) {
				return true
			}
		}
	}
	return c.options.SaveCaches
}

// hasUnseenSteps reports whether a job calls a workflow or an action whose steps are read only when it runs.
func hasUnseenSteps(job *pipeline.Job) bool {
	return job.Uses != nil || slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool {
		_, isBuiltIn := builtin.For(step.Uses)
		return step.Uses != nil && !isBuiltIn && leftOut(step) == ""
	})
}
