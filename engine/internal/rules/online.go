package rules

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxFailures is how many lookups may fail before the rest are given up, so that an outage costs little time.
const maxFailures = 5

// online asks each question once per audit, and remembers which rules went without an answer.
type online struct {
	ctx     context.Context
	source  lookup.Source
	answers sync.Map

	failed  atomic.Int32
	lastErr atomic.Pointer[error]
	mu      sync.Mutex
	reasons map[string]string
}

func newOnline(ctx context.Context, source lookup.Source) *online {
	return &online{ctx: ctx, source: source, reasons: map[string]string{}}
}

// questionOf keeps apart questions that read alike but have answers of different types.
type questionOf[T any] string

// ask returns an answer. Without one, the named rule is listed as not run in full.
func ask[T any](o *online, rule, question string, answer func() (T, error)) (T, bool) {
	once, _ := o.answers.LoadOrStore(questionOf[T](question), sync.OnceValues(func() (value T, err error) {
		if o.failed.Load() >= maxFailures {
			return value, *o.lastErr.Load()
		}
		if value, err = answer(); err != nil && !errors.Is(err, lookup.ErrNotFound) {
			o.lastErr.Store(&err)
			o.failed.Add(1)
		}
		return value, err
	}))
	value, err := once.(func() (T, error))()
	if err != nil {
		o.incomplete(rule, "could not look up "+question+": "+err.Error())
	}
	return value, err == nil
}

func (o *online) incomplete(rule, reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if old, ok := o.reasons[rule]; !ok || reason < old {
		o.reasons[rule] = reason
	}
}

func (o *online) failures() []record.NotRun {
	if o == nil {
		return nil
	}
	var notRun []record.NotRun
	for _, rule := range slices.Sorted(maps.Keys(o.reasons)) {
		if rule != "" {
			notRun = append(notRun, record.NotRun{Rule: rule, Reason: o.reasons[rule]})
		}
	}
	return notRun
}

func repoOf(uses *pipeline.Uses) string { return strings.ToLower(uses.Owner + "/" + uses.Repo) }

// refs lists a repository's tags and branches for a rule, or for a fix when the rule is "".
func (o *online) refs(rule string, uses *pipeline.Uses) (lookup.Refs, bool) {
	if o == nil {
		return lookup.Refs{}, false
	}
	return ask(o, rule, "the refs of "+repoOf(uses), func() (lookup.Refs, error) { return o.source.Refs(o.ctx, repoOf(uses)) })
}

// commit returns the commit that a reference is pinned to. A pin may be the hash of an annotated tag.
func (o *online) commit(rule string, uses *pipeline.Uses, refs lookup.Refs) (string, bool) {
	hash := strings.ToLower(uses.Ref)
	if bestTag(refs, hash) != "" {
		return hash, true
	}
	return ask(o, rule, repoOf(uses)+"@"+hash, func() (string, error) { return o.source.Commit(o.ctx, repoOf(uses), hash) })
}

// bestTag returns the most exact of a commit's tags, such as v4.2.2 before v4.
func bestTag(refs lookup.Refs, commit string) string {
	best, bestRank := "", -1
	for tag, target := range refs.Tags {
		if target != commit {
			continue
		}
		rank := 0
		if _, err := semver.NewVersion(tag); err == nil {
			rank = 1 + strings.Count(tag, ".")
		}
		winsTie := rank == bestRank && tag < best
		if rank > bestRank || winsTie {
			best, bestRank = tag, rank
		}
	}
	return best
}

// remoteFiles names what is listed as not run when another repository's file cannot be read.
const remoteFiles = "remote-actions"

// Action implements [flow.Remote].
func (o *online) Action(uses *pipeline.Uses) *pipeline.Action {
	action, _ := ask(o, remoteFiles, remotePath(uses, ""), func() (*pipeline.Action, error) {
		for _, name := range []string{"action.yml", "action.yaml"} {
			data, err := o.source.File(o.ctx, repoOf(uses), uses.Ref, path.Join(uses.Path, name))
			if err == nil {
				return unlessInvalid(pipeline.ReadAction(remotePath(uses, name), data))
			}
			if !errors.Is(err, lookup.ErrNotFound) {
				return nil, err
			}
		}
		return nil, lookup.ErrNotFound
	})
	return action
}

// Workflow implements [flow.Remote].
func (o *online) Workflow(uses *pipeline.Uses) *pipeline.Workflow {
	workflow, _ := ask(o, remoteFiles, "the workflow "+remotePath(uses, ""), func() (*pipeline.Workflow, error) {
		data, err := o.source.File(o.ctx, repoOf(uses), uses.Ref, uses.Path)
		if err != nil {
			return nil, err
		}
		return unlessInvalid(pipeline.ReadWorkflow(remotePath(uses, ""), data))
	})
	return workflow
}

// unlessInvalid keeps a file that cannot be parsed from counting as an outage.
func unlessInvalid[T any](file T, err error) (T, error) {
	if err != nil {
		err = invalidFile{err}
	}
	return file, err
}

type invalidFile struct{ error }

func (invalidFile) Is(target error) bool { return target == lookup.ErrNotFound }

func remotePath(uses *pipeline.Uses, name string) string {
	return path.Join(repoOf(uses), uses.Path, name) + "@" + uses.Ref
}
