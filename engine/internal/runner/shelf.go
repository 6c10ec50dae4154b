package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// A shelf holds what jobs of one workflow run hand to each other.
type shelf map[shelfKey]shelved

type shelfKey struct {
	cache bool
	name  string
}

type shelved struct {
	// file is the host path of a tar that a sandbox made, which only a sandbox ever opens.
	file string
	from *Leg
}

func (s shelf) add(other shelf) { maps.Copy(s, other) }

// Handover is an artifact or a cache that passes from one job to another.
type Handover struct {
	Name  string
	Cache bool
	From  *Leg
	// Step is the one that takes it.
	Step int
}

func (j *jobRun) handover(key shelfKey, item shelved) Handover {
	return Handover{Name: key.name, Cache: key.cache, From: item.from, Step: len(j.results)}
}

// visible is what the job can take.
func (j *jobRun) visible() shelf {
	all := maps.Clone(j.leg.shelf)
	if earlier := j.options.CachesOf; earlier != nil {
		for key, item := range earlier.stored {
			if key.cache {
				all[key] = item
			}
		}
	}
	all.add(j.stored)
	maps.DeleteFunc(all, func(key shelfKey, item shelved) bool {
		return j.options.Withhold != nil && j.options.Withhold(j.handover(key, item))
	})
	return all
}

// names lists the artifacts or caches that a job can take.
func (j *jobRun) names(cache bool) []string {
	var names []string
	for key := range j.visible() {
		if key.cache == cache {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return names
}

// maxShelved bounds what all of a run's jobs keep on the host's disk.
const maxShelved = 10 << 30

// store packs files, with their paths relative to root.
func (j *jobRun) store(ctx context.Context, key shelfKey, root string, files []string, tarFlags ...string) error {
	archive, err := os.CreateTemp(j.workspace.Scratch, "shelf-")
	if err != nil {
		return err
	}
	var list strings.Builder
	for _, file := range files {
		list.WriteString("./" + strings.TrimPrefix(file, root) + "\x00")
	}
	// The archive passes through the sandbox's disk, so that the disk cap bounds it, and comes out in pieces, so that the output cap does not.
	const packed = runnerTemp + "/_shelf"
	listing, err := j.Shell(ctx, strings.NewReader(list.String()), `root=$1 out=$2; shift 2; rm -rf "$out"; mkdir -p "$out"
		tar -C "$root" --null --ignore-failed-read "$@" -T - -cf - | split -b 4m -a 4 - "$out/"; ls "$out"`, append([]string{root, packed}, tarFlags...)...)
	for _, piece := range lines(listing) {
		var data []byte
		if err == nil {
			data, err = j.ReadFile(ctx, path.Join(packed, piece))
		}
		if err == nil && j.workspace.shelved.Add(int64(len(data))) > maxShelved {
			err = errors.New("the run's artifacts and caches come to more than 10 GiB")
		}
		if err == nil {
			_, err = archive.Write(data)
		}
	}
	if err == nil {
		_, err = j.Shell(ctx, nil, `rm -rf "$1"`, packed)
	}
	j.stored[key] = shelved{archive.Name(), j.leg}
	return errors.Join(err, archive.Close())
}

func (j *jobRun) fetch(ctx context.Context, key shelfKey, dir string) error {
	item := j.visible()[key]
	j.fetched = append(j.fetched, j.handover(key, item))
	archive, err := os.Open(item.file)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = j.Shell(ctx, archive, `mkdir -p "$1"; tar -xf - -C "$1"`, dir)
	return err
}

func (c *call) uploadArtifact(ctx context.Context) error {
	key := shelfKey{name: cmp.Or(c.input("name"), "artifact")}
	files, root, err := c.glob(ctx, lines(c.input("path")))
	if err != nil {
		return err
	}
	if !c.flag("include-hidden-files") {
		files = slices.DeleteFunc(files, func(file string) bool { return strings.Contains(strings.TrimPrefix(file, root), "/.") })
	}
	if len(files) == 0 {
		message := fmt.Sprintf("No files were found with the provided path: %s.", c.input("path"))
		if c.input("if-no-files-found") == "error" {
			return stepFailed(message)
		}
		c.current.log.line("##[warning]" + message)
		return nil
	}
	c.current.log.line(fmt.Sprintf("Uploaded %d files as %s", len(files), key.name))
	c.outputs.Set("artifact-id", key.name)
	// GitHub zips artifacts, which follows links and loses the executable bit.
	return c.store(ctx, key, root, files, "--dereference", "--mode=a-x+X,u+rw")
}

func (c *call) downloadArtifact(ctx context.Context) error {
	if c.input("run-id") != "" && c.input("github-token") != "" {
		return unsupported("it takes an artifact from another run, which only GitHub has; " + giveCommand)
	}
	name, dir := c.input("name", "artifact-ids"), c.Path(c.input("path"))
	names := slices.DeleteFunc(c.names(false), func(other string) bool {
		return name != "" && other != name || name == "" && !doublestar.MatchUnvalidated(cmp.Or(c.input("pattern"), "*"), other)
	})
	if name != "" && len(names) == 0 {
		return stepFailed("Unable to download artifact(s): Artifact not found for name: " + name)
	}
	c.outputs.Set("download-path", dir)
	for _, found := range names {
		target := dir
		if name == "" && !c.flag("merge-multiple") {
			target = path.Join(dir, found)
		}
		if err := c.fetch(ctx, shelfKey{name: found}, target); err != nil {
			return err
		}
	}
	return nil
}

// restoreCache sees only what earlier jobs of the same run saved, as in a repository's first run.
func (c *call) restoreCache(ctx context.Context) error {
	key, names := c.input("key"), c.names(true)
	found := slices.Index(names, key)
	for _, prefix := range append([]string{key}, lines(c.input("restore-keys"))...) {
		if found < 0 {
			found = slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) })
		}
	}
	exact := found >= 0 && names[found] == key
	if c.step.Uses.Name() == "actions/cache" && !exact {
		c.later(pipeline.NewString(c.step.Pos, "success()"), func(ctx context.Context, c *call) error { return c.saveCache(ctx) })
	}
	c.outputs.Set("cache-primary-key", key)
	if found < 0 {
		if c.flag("fail-on-cache-miss") {
			return stepFailed("Failed to restore cache entry. Exiting as fail-on-cache-miss is set. Input key: " + key)
		}
		c.current.log.line("Cache not found for input keys: " + key)
		return nil
	}
	c.outputs.Set("cache-hit", fmt.Sprint(exact))
	c.outputs.Set("cache-matched-key", names[found])
	if c.flag("lookup-only") {
		return nil
	}
	return c.fetch(ctx, shelfKey{cache: true, name: names[found]}, "/")
}

func (c *call) saveCache(ctx context.Context) error {
	if !c.options.SaveCaches && !c.cacheIsRead() {
		return nil
	}
	files, _, err := c.glob(ctx, lines(c.input("path")))
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(file, goCache+"/") })
	if err != nil || len(files) == 0 {
		return err
	}
	return c.store(ctx, shelfKey{cache: true, name: c.input("key")}, "/", files)
}

// cacheIsRead saves the time of packing a cache that no other step could restore.
func (c *call) cacheIsRead() bool {
	for _, job := range slices.Concat(c.leg.Job.Workflow.Jobs, c.leg.Caller.Workflow.Jobs) {
		for _, step := range job.Steps {
			restores := step.Uses.Name() == "actions/cache" || step.Uses.Name() == "actions/cache/restore"
			if restores && step != c.step {
				return true
			}
		}
	}
	return false
}
