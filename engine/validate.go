package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/threat"
	"github.com/pipeproof/pipeproof/engine/record"
)

// ErrBadThreatModel means that a threat model is missing or cannot be read, which no retry will mend.
var ErrBadThreatModel = errors.New("the threat model cannot be read")

// Validate gives each threat of a Threat Dragon model a verdict, in the run's
// Threats. It injects only the faults that some threat is about, and starts no
// sandbox when there are none. The run's Findings are those that bear on a threat.
func (e *Engine) Validate(ctx context.Context, req Request) (*record.Run, error) {
	return e.withProject(ctx, record.KindValidate, req, func(run *record.Run, project runner.Project) error {
		threats, err := importThreats(req, project.Files)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadThreatModel, err)
		}
		var kinds, rules []string
		for _, t := range threats {
			kinds, rules = append(kinds, t.Kinds...), append(rules, t.Rules...)
		}
		seen, err := e.gatherEvidence(ctx, req.on(project, run.Commit), slices.Compact(slices.Sorted(slices.Values(kinds))))
		if err != nil {
			return err
		}
		run.Files, run.Skipped, run.Plan, run.Events = seen.Files, seen.Skipped, seen.Plan, seen.Events
		run.Jobs, run.Experiments = seen.Jobs, seen.Experiments
		run.Findings = slices.DeleteFunc(seen.Findings, func(f record.Finding) bool { return !slices.Contains(rules, f.Rule) })
		run.NotRun = slices.DeleteFunc(seen.NotRun, func(n record.NotRun) bool { return !slices.Contains(rules, n.Rule) })
		run.Threats = []record.Threat{}
		for _, t := range threats {
			run.Threats = append(run.Threats, t.Judge(run))
		}
		return nil
	})
}

// gatherEvidence audits, and attacks too if any of the kinds of fault has something to work on.
func (e *Engine) gatherEvidence(ctx context.Context, req Request, kinds []string) (*record.Run, error) {
	audit, err := Audit(ctx, AuditRequest{Source: req.Source, Repository: req.Repository, Settings: req.Settings})
	if err != nil {
		return nil, err
	}
	req.Agents, req.Kinds, req.Only = nil, kinds, nil
	if slices.Equal(kinds, []string{"injection"}) {
		// This one needs no control runs, and tries only what the audit suspects.
		req.Agents = []record.Agent{record.SupplyChain}
		if !slices.ContainsFunc(audit.Findings, func(f record.Finding) bool { return f.Rule == "template-injection" && f.Severity.Blocks() }) {
			return audit, nil
		}
	}
	if len(kinds) == 0 || len(audit.Files) == 0 {
		return audit, nil
	}
	return e.Attack(ctx, req)
}

func importThreats(req Request, files fs.FS) ([]threat.Threat, error) {
	if req.ThreatModel != nil {
		return threat.Import(req.ThreatModel)
	}
	name := req.Settings.ThreatModel
	if name == "" {
		return nil, errors.New("the settings name no threat_model")
	}
	file, err := files.Open(path.Clean("/" + name)[1:])
	if err != nil {
		return nil, fmt.Errorf("%s is not in the repository", name)
	}
	defer file.Close()
	data, err := ReadThreatModel(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	threats, err := threat.Import(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return threats, nil
}

// ReadThreatModel reads a file for [Request.ThreatModel], and stops as soon as it is known to be too large.
func ReadThreatModel(r io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, threat.MaxBytes+1))
}
