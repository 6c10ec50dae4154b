package config

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	minExecutorTokenBytes = 32
	shortestPace          = 10 * time.Millisecond
)

// readFleet reads the variables that matter once there are many repositories or machines.
func (s *Server) readFleet() (err error) {
	s.OtherWebhookSecrets = strings.Fields(os.Getenv("PIPEPROOF_OTHER_WEBHOOK_SECRETS"))
	s.ExecutorToken = os.Getenv("PIPEPROOF_EXECUTOR_TOKEN")
	if s.ExecutorURL, err = urlFromEnv("PIPEPROOF_EXECUTOR_URL", ""); err != nil {
		return err
	}
	usesExecutor := s.ExecutorURL != "" || s.ExecutorToken != ""
	if usesExecutor && len(s.ExecutorToken) < minExecutorTokenBytes {
		return fmt.Errorf("PIPEPROOF_EXECUTOR_TOKEN must have at least %d characters", minExecutorTokenBytes)
	}
	if s.RetentionDays, err = countFromEnv("PIPEPROOF_RETENTION_DAYS", DefaultRetentionDays); err != nil {
		return err
	}
	if s.MaxRepositoryMiB, err = countFromEnv("PIPEPROOF_MAX_REPOSITORY_MIB", DefaultMaxRepositoryMiB); err != nil {
		return err
	}
	if text := os.Getenv("PIPEPROOF_PACE"); text != "" {
		if s.Pace, err = time.ParseDuration(text); err != nil || s.Pace < shortestPace {
			return fmt.Errorf("PIPEPROOF_PACE is %q, but must be a time of %s or more, such as 2s", text, shortestPace)
		}
	}
	return nil
}

// ExecutorFromEnv reads the settings of a sandbox host, and refuses to be given what it must not hold.
func ExecutorFromEnv() (Server, error) {
	for _, name := range []string{"GITHUB_APP_PRIVATE_KEY", "GITHUB_APP_PRIVATE_KEY_FILE", "DATABASE_URL", "PIPEPROOF_SECRET_KEY"} {
		if os.Getenv(name) != "" {
			return Server{}, fmt.Errorf("%s is set, but an executor runs strangers' code, and must have no App key and no database", name)
		}
	}
	settings, err := ServerFromEnv()
	if err == nil && settings.ExecutorToken == "" {
		err = errors.New("set PIPEPROOF_EXECUTOR_TOKEN to a random text, the same here and on the servers")
	}
	return settings, err
}
