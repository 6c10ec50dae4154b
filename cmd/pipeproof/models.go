package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/report"
)

func modelsCommand() *cobra.Command {
	var list bool
	cmd := &cobra.Command{
		Use: "models", Short: "Probe each model that is set: its health, its speed and whether it calls tools", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// One lists an endpoint's models in order to choose a name.
			if url := os.Getenv("PIPEPROOF_MODEL_URL"); list && url != "" {
				return listModels(cmd, []config.Model{{Name: "PIPEPROOF_MODEL_URL", URL: url, Key: os.Getenv("PIPEPROOF_MODEL_KEY")}})
			}
			settings, err := config.ModelsFromEnv()
			if err != nil {
				return err
			} else if _, err := llm.NewChain(settings.All()); err != nil {
				return err
			} else if list {
				return listModels(cmd, settings.All())
			}
			return probeModels(cmd, settings.All())
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the models that each endpoint offers")
	jsonFlag(cmd)
	return cmd
}

func probeModels(cmd *cobra.Command, models []config.Model) error {
	var probes []llm.Health
	for i, model := range models {
		if slices.Index(models, model) == i {
			probes = append(probes, llm.Probe(cmd.Context(), model))
		}
	}
	err := answer(cmd, named("models", probes), func(w io.Writer) error {
		return report.Table(w, "MODEL\tSECONDS\tCALLS TOOLS\tHEALTH", probes, func(h llm.Health) []any {
			return []any{h.Model, h.Seconds, h.Tools, cmp.Or(h.Problem, "it answers")}
		})
	})
	if err == nil && !slices.ContainsFunc(probes, func(h llm.Health) bool { return h.Problem == "" }) {
		return fmt.Errorf("%w answered", engine.ErrNoModel)
	}
	return err
}

func listModels(cmd *cobra.Command, models []config.Model) error {
	offered := map[string][]string{}
	var text strings.Builder
	for _, model := range models {
		endpoint := cmp.Or(model.URL, model.API)
		if _, asked := offered[endpoint]; asked {
			continue
		} else if err := model.Check(); err != nil {
			return err
		}
		names, err := llm.List(cmd.Context(), model)
		if err != nil {
			return err
		}
		offered[endpoint] = names
		fmt.Fprintln(&text, endpoint)
		for _, name := range names {
			fmt.Fprintln(&text, "  "+report.Printable(name))
		}
	}
	return answer(cmd, named("endpoints", offered), func(w io.Writer) error {
		_, err := io.WriteString(w, text.String())
		return err
	})
}
