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
	"time"
)

const (
	gitHubWebURL = "https://github.com"
	gitHubAPIURL = "https://api.github.com"
	osvURL       = "https://api.osv.dev"

	minOperatorTokenBytes = 16
	// MinSecretKeyBytes is the least length of the key to stored secrets.
	MinSecretKeyBytes = 32

	// DefaultDailyAttacks is the cap of an operator who sets none.
	DefaultDailyAttacks = 100
	// DefaultDailyProofs is the same for the checks of a change's tests.
	DefaultDailyProofs = 300
	// DefaultRetentionDays is how long records are kept unless the operator says otherwise.
	DefaultRetentionDays = 180
	// DefaultMaxRepositoryMiB caps the history that is fetched of one repository.
	DefaultMaxRepositoryMiB = 5120
)

var logLevels = []string{"debug", "info", "warn", "error"}

// Server is what the operator sets for the App.
type Server struct {
	Host   Host
	GitHub GitHub
	// DatabaseURL names Postgres. Empty starts a private one in the data folder.
	DatabaseURL string
	// URL is where browsers and GitHub reach the server, with no slash at the end.
	URL string
	// SecretKey encrypts stored secrets. Empty uses a key file in the data folder.
	SecretKey string
	// OperatorToken lets its bearer see every repository, and change the settings.
	OperatorToken string
	// Operators are the logins that may change the settings.
	Operators []string
	// Offline turns off the rules that ask about other repositories and packages.
	Offline bool
	// OSVURL is where advisories for packages are looked up. Empty means nowhere.
	OSVURL string
	// SandboxJobs is how many attacks and repairs run at once.
	SandboxJobs int
	// DailyAttacks is how many commits of one installation are attacked in any 24 hours.
	DailyAttacks int
	// DailyProofs is how many have their tests checked.
	DailyProofs int
	// RetentionDays is how long records are kept.
	RetentionDays int
	// MaxRepositoryMiB caps the history that is fetched of one repository.
	MaxRepositoryMiB int
	// OtherWebhookSecrets are taken as well as GitHub's, while one replaces another.
	OtherWebhookSecrets []string
	// ExecutorURL, when set, is where sandbox work is sent, with ExecutorToken.
	ExecutorURL, ExecutorToken string
	// Pace is the wait before a job's first retry, and scales the other waits. Zero means 2 seconds.
	Pace time.Duration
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
	// ClientID and ClientSecret let people sign in.
	ClientID, ClientSecret string
}

// Secrets lists the values that no log or record may show.
func (s Server) Secrets() []string {
	secrets := []string{s.GitHub.PrivateKey, s.GitHub.WebhookSecret, s.GitHub.ClientSecret, s.OperatorToken, s.SecretKey}
	secrets = append(append(secrets, s.ExecutorToken), s.OtherWebhookSecrets...)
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
		Operators:     strings.Fields(strings.ReplaceAll(os.Getenv("PIPEPROOF_OPERATORS"), ",", " ")),
		SecretKey:     os.Getenv("PIPEPROOF_SECRET_KEY"),
		LogLevel:      cmp.Or(os.Getenv("PIPEPROOF_LOG_LEVEL"), "info"),
	}
	var err error
	if server.Host, err = HostFromEnv(); err != nil {
		return Server{}, err
	}
	if server.GitHub, err = gitHubFromEnv(); err != nil {
		return Server{}, err
	}
	if text := os.Getenv("PIPEPROOF_URL"); text != "" {
		if server.URL, err = ParseOrigin(text); err != nil {
			return Server{}, fmt.Errorf("PIPEPROOF_URL: %w", err)
		}
	}
	if server.SecretKey != "" && len(server.SecretKey) < MinSecretKeyBytes {
		return Server{}, fmt.Errorf("PIPEPROOF_SECRET_KEY must have at least %d characters", MinSecretKeyBytes)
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
	if server.DailyProofs, err = countFromEnv("PIPEPROOF_DAILY_PROOFS", DefaultDailyProofs); err != nil {
		return Server{}, err
	}
	if err := server.readFleet(); err != nil {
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
		ClientID:      os.Getenv("GITHUB_OAUTH_CLIENT_ID"),
		ClientSecret:  os.Getenv("GITHUB_OAUTH_CLIENT_SECRET"),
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
	if (gitHub.ClientID == "") != (gitHub.ClientSecret == "") {
		return GitHub{}, errors.New("set both GITHUB_OAUTH_CLIENT_ID and GITHUB_OAUTH_CLIENT_SECRET, or neither")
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
	case api == "":
		api = APIOf(web)
	}
	return web, api, nil
}

// APIOf returns the root of a GitHub's REST API.
func APIOf(webURL string) string {
	if webURL == gitHubWebURL || strings.HasSuffix(webURL, ".ghe.com") {
		return strings.Replace(webURL, "://", "://api.", 1)
	}
	return webURL + "/api/v3"
}

// ParseOrigin reads the address of a whole site. The result is safe in a header or a Markdown link.
func ParseOrigin(text string) (string, error) {
	origin := strings.ToLower(strings.TrimRight(strings.TrimSpace(text), "/"))
	parsed, err := url.Parse(origin)
	if err != nil || !isWebAddress(parsed) || origin != parsed.Scheme+"://"+parsed.Host ||
		strings.Trim(parsed.Host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") != "" {
		return "", fmt.Errorf("%q is not an address with no path, such as https://ci.example.com", text)
	}
	return origin, nil
}

func isWebAddress(address *url.URL) bool {
	isWeb := address.Scheme == "https" || address.Scheme == "http"
	return isWeb && address.Hostname() != ""
}

func urlFromEnv(name, fallback string) (string, error) {
	text := os.Getenv(name)
	if text == "" {
		return fallback, nil
	}
	if parsed, err := url.Parse(text); err != nil || !isWebAddress(parsed) {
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
