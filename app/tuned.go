package app

import (
	"context"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// tunedExecutor applies the dashboard's settings to each piece of sandbox work as it begins.
type tunedExecutor struct {
	next      executor.Executor
	vault     *vault.Vault
	ownModels func(context.Context) (config.Models, error)
}

type tunedKey struct{}

// Models is for [engine.Options]. It returns the models of the App that asked for the work.
func Models(ctx context.Context) (config.Models, error) {
	if tuned, ok := ctx.Value(tunedKey{}).(tunedExecutor); ok {
		return tuned.models(ctx)
	}
	return config.Models{}, nil
}

func (t tunedExecutor) models(ctx context.Context) (models config.Models, err error) {
	if t.ownModels != nil {
		if models, err = t.ownModels(ctx); err != nil {
			return models, err
		}
	}
	return t.vault.Contents().Over(models), nil
}

func (t tunedExecutor) Execute(ctx context.Context, repo task.Repo, request engine.Request) (*record.Run, error) {
	request.Settings = t.vault.Contents().Bound(request.Settings)
	return t.next.Execute(context.WithValue(ctx, tunedKey{}, t), repo, request)
}
