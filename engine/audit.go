package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Lookup answers the online rules' questions about other repositories and about
// packages. [lookup.Client] is one that asks GitHub and OSV.
type Lookup = lookup.Source

// AuditRequest says what to audit.
type AuditRequest struct {
	Source Source
	// Paths are the files and folders to audit, relative to the source's folder.
	// Empty means all of it. Without a commit they may lie anywhere, and a folder may hold several repositories.
	Paths []string
	// Repository is owner/name. Its owner's actions are no third party's. Without it, the remote called origin names the owner.
	Repository string
	Settings   config.Repo
	// OwnSettings uses each repository's own settings file in place of Settings.
	// Never set it for a change that is being judged.
	OwnSettings bool
	// Pedantic turns on the pedantic rules, whatever the settings say.
	Pedantic bool
	// RequiredChecks adds to those in the settings, for example from branch rules.
	RequiredChecks []string
	// BaseCommit is what the source's commit changes. With it, the locked
	// dependencies that the change adds are looked up.
	BaseCommit string
	// Lookup is nil when offline. The rules that need it are then listed as not run.
	Lookup Lookup
}

// Audit reads pipelines for supply-chain and reliability faults. It runs none
// of the repository's code. A file that cannot be read is not an error: it is
// listed in the run's Skipped, and the rest is audited.
func Audit(ctx context.Context, req AuditRequest) (*record.Run, error) {
	run := record.New(record.KindAudit)
	run.Repository = req.Repository
	if req.Source.Commit != "" {
		return auditCommit(ctx, req, run)
	}
	targets, missing, err := findTargets(req.Source.Dir, req.Paths)
	if err != nil {
		return nil, err
	}
	run.Skipped = append(run.Skipped, missing...)
	parts := make([]*record.Run, len(targets))
	group, ctx := safely.NewGroup(ctx, runtime.GOMAXPROCS(0))
	for i, t := range targets {
		group.Go(func() error {
			// A root keeps a link from leading the audit, and so its report, to files elsewhere.
			root, err := os.OpenRoot(t.dir)
			if err != nil {
				return err
			}
			defer root.Close()
			parts[i], err = t.audit(ctx, req, root.FS(), nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return gather(run, targets, parts), nil
}

func auditCommit(ctx context.Context, req AuditRequest, run *record.Run) (_ *record.Run, err error) {
	git := hostgit.Repo{Dir: req.Source.Dir}
	if run.Commit, err = git.Resolve(ctx, req.Source.Commit); err != nil {
		return nil, err
	}
	tree, err := git.Tree(ctx, run.Commit)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	var base fs.FS
	if req.BaseCommit != "" && req.Lookup != nil {
		baseTree, err := git.Tree(ctx, req.BaseCommit)
		if err != nil {
			return nil, err
		}
		defer baseTree.Close()
		base = baseTree
	}
	t := &target{dir: req.Source.Dir}
	for _, name := range req.Paths {
		info, err := fs.Stat(tree, path.Clean(name))
		if err != nil {
			return nil, fmt.Errorf("%s is not in commit %.12s", name, run.Commit)
		}
		t.choose(path.Clean(name), info.IsDir())
	}
	part, err := t.audit(ctx, req, tree, base)
	if err != nil {
		return nil, err
	}
	return gather(run, []*target{t}, []*record.Run{part}), Request{Settings: req.settingsOver(req.Settings)}.noteCircumstances(run)
}

func (req AuditRequest) settingsOver(settings config.Repo) config.Repo {
	settings.Audit.Pedantic = settings.Audit.Pedantic || req.Pedantic
	settings.RequiredChecks = slices.Concat(settings.RequiredChecks, req.RequiredChecks)
	return settings
}

// audit returns what the rules found, with paths relative to the target.
func (t *target) audit(ctx context.Context, req AuditRequest, fsys, base fs.FS) (*record.Run, error) {
	part, settings := &record.Run{}, req.Settings
	if req.OwnSettings {
		var skipped *record.Skipped
		settings, skipped = ownSettings(fsys)
		if skipped != nil {
			part.Skipped = append(part.Skipped, *skipped)
		}
	}
	settings = req.settingsOver(settings)

	repository := sync.OnceValue(func() string {
		if req.Repository != "" {
			return req.Repository
		}
		return hostgit.Repo{Dir: t.dir}.Origin(ctx)
	})
	out, err := rules.Run(ctx, rules.Input{
		FS: fsys, Named: t.files, OnlyNamed: t.loose, Settings: settings, Repository: repository, Base: base, Lookup: req.Lookup,
	})
	if err != nil {
		return nil, err
	}
	unwanted := func(name string) bool {
		return !t.covers(name, out.Included) || slices.ContainsFunc(settings.Audit.Exclude, func(pattern string) bool {
			return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(path.Join(pattern, "**"), name)
		})
	}
	part.Files, part.NotRun = slices.DeleteFunc(out.Files, unwanted), out.NotRun
	part.Findings = slices.DeleteFunc(out.Findings, func(f record.Finding) bool { return unwanted(f.File) })
	part.Suppressed = slices.DeleteFunc(out.Suppressed, func(f record.Finding) bool { return unwanted(f.File) })
	part.Skipped = append(part.Skipped, slices.DeleteFunc(out.Skipped, func(s record.Skipped) bool { return unwanted(s.File) })...)
	part.UnreadCalls = slices.DeleteFunc(out.UnreadCalls, func(s record.Skipped) bool { return unwanted(s.File) })
	return part, nil
}

// ownSettings gives the defaults when there is no settings file, or when it has a mistake.
func ownSettings(fsys fs.FS) (config.Repo, *record.Skipped) {
	data, err := pipeline.ReadFile(fsys, config.RepoFile)
	if errors.Is(err, pipeline.ErrTooLarge) {
		err = fmt.Errorf("the file is larger than the limit of %d KiB", config.MaxRepoBytes>>10)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return config.Repo{}, nil
	}
	var settings config.Repo
	if err == nil {
		settings, err = config.ParseRepo(data)
	}
	if located, ok := errors.AsType[*config.Error](err); ok {
		return settings, &record.Skipped{File: config.RepoFile, Line: located.Line, Reason: located.Message}
	}
	if err != nil {
		return settings, &record.Skipped{File: config.RepoFile, Reason: err.Error()}
	}
	return settings, nil
}

// gather joins the targets' results, with paths as the caller knows them, and scores the whole.
func gather(run *record.Run, targets []*target, parts []*record.Run) *record.Run {
	count := 0
	for _, part := range parts {
		count += len(part.Findings)
	}
	run.Findings = slices.Grow(run.Findings, count)
	for i, part := range parts {
		prefix := targets[i].prefix
		for _, name := range part.Files {
			run.Files = append(run.Files, path.Join(prefix, name))
		}
		for _, skipped := range part.Skipped {
			skipped.File = path.Join(prefix, skipped.File)
			run.Skipped = append(run.Skipped, skipped)
		}
		for _, call := range part.UnreadCalls {
			call.File = path.Join(prefix, call.File)
			run.UnreadCalls = append(run.UnreadCalls, call)
		}
		for _, notRun := range part.NotRun {
			if !slices.ContainsFunc(run.NotRun, func(n record.NotRun) bool { return n.Rule == notRun.Rule }) {
				run.NotRun = append(run.NotRun, notRun)
			}
		}
		run.Findings = append(run.Findings, relocate(part.Findings, part.Files, prefix, len(parts) > 1)...)
		run.Suppressed = append(run.Suppressed, relocate(part.Suppressed, part.Files, prefix, len(parts) > 1)...)
	}
	run.Score = record.ScoreOf(run.Findings, nil)
	run.MarkPartial()
	return run.Finish()
}

// relocate puts the prefix on each path. Among several repositories, it goes into the fingerprint too.
func relocate(findings []record.Finding, own []string, prefix string, several bool) []record.Finding {
	for i := range findings {
		f := &findings[i]
		f.File = path.Join(prefix, f.File)
		for n, hop := range f.Flow {
			if slices.Contains(own, hop.File) {
				f.Flow[n].File = path.Join(prefix, hop.File)
			}
		}
		if several {
			f.Fingerprint = record.Fingerprint(prefix, f.Fingerprint)
		}
	}
	return findings
}

// ApplyFixes returns a file with fixes made, and how many were. A fix that overlaps
// an earlier one is left out: audit the result to get it afresh. Every other
// byte is kept, and new lines take the file's encoding and line ends.
func ApplyFixes(data []byte, fixes []record.Fix) ([]byte, int, error) { return edit.Apply(data, fixes) }
