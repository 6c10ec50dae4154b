package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	gitHubWebURL = "https://github.com"
	gitHubAPIURL = "https://api.github.com"
	osvURL       = "https://api.osv.dev"

	minOperatorTokenBytes = 16

	// DefaultDailyAttacks is the cap of an operator who sets none.
	DefaultDailyAttacks = 100
)

var logLevels = []string{"debug", "info", "warn", "error"}

// Server is what the operator sets for the App.
type Server struct {
	Host   Host
	GitHub GitHub
	// DatabaseURL names Postgres. Empty starts a private one in the data folder.
	DatabaseURL string
	// OperatorToken lets its bearer list the runs of every repository.
	OperatorToken string
	// Offline turns off the rules that ask about other repositories and packages.
	Offline bool
	// OSVURL is where advisories for packages are looked up. Empty means nowhere.
	OSVURL string
	// SandboxJobs is how many attacks and repairs run at once.
	SandboxJobs int
	// DailyAttacks is how many commits of one installation are attacked in any 24 hours.
	DailyAttacks int
	// LogLevel is debug, info, warn or error.
	LogLevel string
}

// GitHub is the App's identity, and the GitHub that it belongs to.
type GitHub struct {
	// The URLs have no slash at the end.
	WebURL, APIURL string
	AppID          int64
	PrivateKey     string
	WebhookSecret  string
}

// Secrets lists the values that no log or record may show.
func (s Server) Secrets() []string {
	secrets := []string{s.GitHub.PrivateKey, s.GitHub.WebhookSecret, s.OperatorToken}
	if database, err := url.Parse(s.DatabaseURL); err == nil {
		secrets = append(secrets, database.Query().Get("password"))
	}
	return secrets
}

// ServerFromEnv reads the variables of the App and of its machine. A server may
// start with no GitHub credentials, but not with half of them.
func ServerFromEnv() (Server, error) {
	server := Server{
		DatabaseURL:   os.Getenv("DATABASE_URL"),
		OperatorToken: os.Getenv("PIPEPROOF_OPERATOR_TOKEN"),
		LogLevel:      cmp.Or(os.Getenv("PIPEPROOF_LOG_LEVEL"), "info"),
	}
	var err error
	if server.Host, err = HostFromEnv(); err != nil {
		return Server{}, err
	}
	if server.GitHub, err = gitHubFromEnv(); err != nil {
		return Server{}, err
	}
	if os.Getenv("PIPEPROOF_OSV_URL") != Off {
		if server.OSVURL, err = urlFromEnv("PIPEPROOF_OSV_URL", osvURL); err != nil {
			return Server{}, err
		}
	}
	if text := os.Getenv("PIPEPROOF_OFFLINE"); text != "" {
		if server.Offline, err = strconv.ParseBool(text); err != nil {
			return Server{}, fmt.Errorf("PIPEPROOF_OFFLINE is %q, but must be true or false", text)
		}
	}
	if server.SandboxJobs, err = countFromEnv("PIPEPROOF_SANDBOX_JOBS", max(1, runtime.NumCPU()/2)); err != nil {
		return Server{}, err
	}
	if server.DailyAttacks, err = countFromEnv("PIPEPROOF_DAILY_ATTACKS", DefaultDailyAttacks); err != nil {
		return Server{}, err
	}
	if !slices.Contains(logLevels, server.LogLevel) {
		return Server{}, fmt.Errorf("PIPEPROOF_LOG_LEVEL is %q, but must be one of %s", server.LogLevel, strings.Join(logLevels, ", "))
	}
	if server.OperatorToken != "" && len(server.OperatorToken) < minOperatorTokenBytes {
		return Server{}, fmt.Errorf("PIPEPROOF_OPERATOR_TOKEN must have at least %d characters", minOperatorTokenBytes)
	}
	return server, nil
}

// gitHubFromEnv reads go-githubapp's variables. That library's own reader would
// pass over a malformed App ID.
func gitHubFromEnv() (GitHub, error) {
	gitHub := GitHub{
		WebhookSecret: os.Getenv("GITHUB_APP_WEBHOOK_SECRET"),
		// Some hosts can store a value only as one line.
		PrivateKey: strings.ReplaceAll(os.Getenv("GITHUB_APP_PRIVATE_KEY"), `\n`, "\n"),
	}
	if file := os.Getenv("GITHUB_APP_PRIVATE_KEY_FILE"); file != "" {
		if gitHub.PrivateKey != "" {
			return GitHub{}, errors.New("set only one of GITHUB_APP_PRIVATE_KEY and GITHUB_APP_PRIVATE_KEY_FILE")
		}
		key, err := os.ReadFile(file)
		if err != nil {
			return GitHub{}, fmt.Errorf("GITHUB_APP_PRIVATE_KEY_FILE: %w", err)
		}
		gitHub.PrivateKey = string(key)
	}
	var err error
	if text := os.Getenv("GITHUB_APP_INTEGRATION_ID"); text != "" {
		if gitHub.AppID, err = strconv.ParseInt(text, 10, 64); err != nil || gitHub.AppID <= 0 {
			return GitHub{}, fmt.Errorf("GITHUB_APP_INTEGRATION_ID is %q, but must be the App ID, a number", text)
		}
	}
	if (gitHub.AppID == 0) != (gitHub.PrivateKey == "") {
		return GitHub{}, errors.New("set both GITHUB_APP_INTEGRATION_ID and GITHUB_APP_PRIVATE_KEY, or neither")
	}
	gitHub.WebURL, gitHub.APIURL, err = gitHubURLsFromEnv()
	return gitHub, err
}

// gitHubURLsFromEnv derives either URL from the other, so that a token for one
// GitHub is never sent to another.
func gitHubURLsFromEnv() (web, api string, err error) {
	if web, err = urlFromEnv("GITHUB_WEB_URL", ""); err != nil {
		return "", "", err
	}
	if api, err = urlFromEnv("GITHUB_V3_API_URL", ""); err != nil {
		return "", "", err
	}
	switch {
	case web == "" && strings.HasSuffix(api, "/api/v3"):
		web = strings.TrimSuffix(api, "/api/v3")
	case web == "":
		api = cmp.Or(api, gitHubAPIURL)
		web = strings.Replace(api, "://api.", "://", 1)
	case api != "":
	case web == gitHubWebURL || strings.HasSuffix(web, ".ghe.com"):
		api = strings.Replace(web, "://", "://api.", 1)
	default:
		api = web + "/api/v3"
	}
	return web, api, nil
}

func urlFromEnv(name, fallback string) (string, error) {
	text := os.Getenv(name)
	if text == "" {
		return fallback, nil
	}
	if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", fmt.Errorf("%s is %q, but must be an http or https URL", name, text)
	}
	return strings.TrimRight(text, "/"), nil
}

func countFromEnv(name string, fallback int) (int, error) {
	text := os.Getenv(name)
	if text == "" {
		return fallback, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count <= 0 {
		return 0, fmt.Errorf("%s is %q, but must be a whole number above 0", name, text)
	}
	return count, nil
}
