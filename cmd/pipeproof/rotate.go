package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/config"
)

func rotateKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rotate-key",
		Short: "Encrypt the stored secrets with a new key",
		Long: "Rotate-key takes the new key from PIPEPROOF_NEW_SECRET_KEY, or else makes one in the data folder.\n" +
			"It signs everyone out. Run it with the server's variables, and restart the servers after it.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := config.ServerFromEnv()
			if err != nil {
				return err
			}
			newKey := os.Getenv("PIPEPROOF_NEW_SECRET_KEY")
			if newKey != "" && len(newKey) < config.MinSecretKeyBytes {
				return fmt.Errorf("PIPEPROOF_NEW_SECRET_KEY must have at least %d characters", config.MinSecretKeyBytes)
			}
			if err := app.RotateKey(cmd.Context(), settings, newKey); errors.Is(err, app.ErrSettings) {
				return err
			} else if err != nil {
				return cannotRun{err}
			}
			next := "Restart the servers."
			if newKey != "" {
				next = "Give PIPEPROOF_SECRET_KEY the new value, and restart the servers."
			}
			fmt.Fprintln(cmd.OutOrStdout(), "The stored secrets have a new key.", next)
			return nil
		},
	}
}
