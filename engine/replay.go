package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Replay runs experiments of the request's Attack again, with no result reused:
// those in Only, or else those that broke the pipeline, or else all. The source
// must give the recorded commit.
func (e *Engine) Replay(ctx context.Context, req Request) ([]record.Replayed, error) {
	if req.Attack == nil {
		return nil, errors.New("there is no run to replay")
	}
	if len(req.Only) == 0 {
		req.Only = worthReplaying(req.Attack.Experiments)
	}
	if len(req.Only) == 0 {
		return nil, fmt.Errorf("run %s injected no fault, so there is nothing to replay", req.Attack.ID)
	}
	again, err := e.again(ctx, req, func(req Request) (*record.Run, error) {
		if req.Attack.Kind == record.KindProve {
			return e.Prove(ctx, req.planned())
		}
		return e.Attack(ctx, req.planned())
	})
	if err != nil {
		return nil, err
	}
	var results []record.Replayed
	for _, recorded := range req.Only {
		results = append(results, again.Repeats(recorded))
	}
	return results, nil
}

// again does work on the files of the request's Attack, and in its circumstances.
func (e *Engine) again(ctx context.Context, req Request, work func(Request) (*record.Run, error)) (again *record.Run, err error) {
	if req, err = req.asRecorded(); err != nil {
		return nil, err
	}
	_, err = e.withProject(ctx, req.Attack.Kind, req, func(run *record.Run, project runner.Project) (err error) {
		if run.Commit != req.Attack.Commit {
			return fmt.Errorf("the files in %s have changed since run %s, and git does not have them as they were", req.Source.Dir, req.Attack.ID)
		}
		again, err = work(req.on(project, run.Commit))
		return err
	})
	return again, err
}

func worthReplaying(all []record.Experiment) []record.Experiment {
	if broke := slices.DeleteFunc(slices.Clone(all), func(e record.Experiment) bool { return e.Verdict != record.Broke }); len(broke) > 0 {
		return broke
	}
	return slices.DeleteFunc(slices.Clone(all), func(e record.Experiment) bool { return !e.CanBeReplayed() })
}
