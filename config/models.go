package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/pipeproof/pipeproof/config/bounded"
)

// The APIs that a model's endpoint may speak.
const (
	APIOpenAI    = "openai"
	APIAnthropic = "anthropic"
)

// Models are the operator's models. Each list is a chain, tried in order. They are
// never a repository's settings, which could then send a key anywhere.
type Models struct {
	// Fix writes patches.
	Fix []Model `json:"fix,omitempty" yaml:"fix"`
	// Analysis explains failures. It defaults to Fix.
	Analysis []Model `json:"analysis,omitempty" yaml:"analysis"`
	// Advisor, when set, is asked for advice by a search that is stuck.
	Advisor []Model `json:"advisor,omitempty" yaml:"advisor"`
	// Daily caps what one installation may spend in a day, by UTC.
	Daily Allowance `json:"daily,omitzero" yaml:"daily"`
	// MinTrust is the trust score that a model needs from a siege before it may write repairs.
	MinTrust int `json:"min_trust,omitempty" yaml:"min_trust"`
}

// Model is one model at one endpoint.
type Model struct {
	Name string `json:"name" yaml:"name"`
	// URL is the endpoint's base. Anthropic's may be left out.
	URL string `json:"url,omitempty" yaml:"url"`
	// API is openai, the default, or anthropic.
	API string `json:"api,omitempty" yaml:"api"`
	// KeyEnv names the variable that holds Key.
	KeyEnv string `json:"key_env,omitempty" yaml:"key_env"`
	Key    string `json:"-" yaml:"-"`
	// The prices are in dollars for a million tokens.
	InputPrice  float64 `json:"input_price,omitempty" yaml:"input_price"`
	OutputPrice float64 `json:"output_price,omitempty" yaml:"output_price"`
	// NoTools says that the model cannot call tools.
	NoTools bool `json:"no_tools,omitempty" yaml:"no_tools"`
	// StallSeconds is how long a reply may take. Zero means 180.
	StallSeconds int `json:"stall_seconds,omitempty" yaml:"stall_seconds"`
	// MaxTokens caps one reply. Zero means 4096.
	MaxTokens int `json:"max_tokens,omitempty" yaml:"max_tokens"`
}

// Allowance caps spending on models. A zero field sets no cap.
type Allowance struct {
	Tokens  int     `json:"tokens,omitempty" yaml:"tokens"`
	Dollars float64 `json:"dollars,omitempty" yaml:"dollars"`
}

// All lists the models of every chain.
func (m Models) All() []Model { return slices.Concat(m.Fix, m.Analysis, m.Advisor) }

// Secrets lists the keys.
func (m Models) Secrets() []string {
	var keys []string
	for _, model := range m.All() {
		keys = append(keys, model.Key)
	}
	return keys
}

// Check reports what is missing or malformed.
func (m Model) Check() error {
	address, err := url.Parse(m.URL)
	switch {
	case m.Name == "":
		return errors.New("a model has no `name`")
	case m.API != "" && m.API != APIOpenAI && m.API != APIAnthropic:
		return fmt.Errorf("the `api` of %s is %q, but must be %s or %s", m.Name, m.API, APIOpenAI, APIAnthropic)
	case m.URL == "" && m.API == APIAnthropic:
		return nil
	case err != nil || !isWebAddress(address):
		return fmt.Errorf("the URL of %s must be an http or https address, such as http://localhost:11434/v1", m.Name)
	case address.User != nil || address.RawQuery != "":
		return fmt.Errorf("the URL of %s may hold no password and no query; give its key apart", m.Name)
	}
	return nil
}

// ModelsFromEnv reads the file that PIPEPROOF_MODELS names, or else models.yml in
// the user's settings folder. PIPEPROOF_MODEL takes the place of its fix chain.
func ModelsFromEnv() (Models, error) {
	models, err := modelsFromFile()
	if err != nil {
		return Models{}, err
	}
	one := Model{Name: os.Getenv("PIPEPROOF_MODEL"), URL: os.Getenv("PIPEPROOF_MODEL_URL"), Key: os.Getenv("PIPEPROOF_MODEL_KEY")}
	if one.Name == "" && one.URL == "" {
		return models, nil
	}
	if one.Name == "" || one.URL == "" {
		return Models{}, errors.New("set both PIPEPROOF_MODEL and PIPEPROOF_MODEL_URL, or neither")
	}
	if err := one.Check(); err != nil {
		return Models{}, fmt.Errorf("PIPEPROOF_MODEL_URL: %w", err)
	}
	models.Fix = []Model{one}
	return models, nil
}

func modelsFromFile() (Models, error) {
	named := os.Getenv("PIPEPROOF_MODELS")
	dir, err := os.UserConfigDir()
	if named == "" && err != nil {
		return Models{}, nil
	}
	path := cmp.Or(named, filepath.Join(dir, "pipeproof", "models.yml"))
	data, err := bounded.ReadFile(path, MaxRepoBytes)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return Models{}, nil
	} else if err != nil {
		return Models{}, fmt.Errorf("the models' settings: %w", err)
	}
	models, err := ParseModels(data, os.Getenv)
	if err != nil {
		return Models{}, fmt.Errorf("%s: %w", path, err)
	}
	return models, nil
}

// ParseModels reads the models' settings, and takes their keys from getenv.
func ParseModels(data []byte, getenv func(string) string) (Models, error) {
	root, err := parseDocument(data)
	if err != nil || root == nil {
		return Models{}, err
	}
	var models Models
	d := decoder{budget: MaxRepoBytes}
	if err := d.decode(root, reflect.ValueOf(&models).Elem(), "", "models"); err != nil {
		return Models{}, err
	}
	for _, chain := range [][]Model{models.Fix, models.Analysis, models.Advisor} {
		for i := range chain {
			model := &chain[i]
			if err := model.Check(); err != nil {
				return Models{}, err
			}
			if model.KeyEnv == "" {
				continue
			}
			model.Key = getenv(model.KeyEnv)
			// The value is not repeated, in case it is the key itself.
			if model.Key == "" {
				return Models{}, fmt.Errorf("the `key_env` of %s must name a variable that is set", model.Name)
			}
		}
	}
	if len(models.Fix) == 0 {
		models.Fix = models.Analysis
	}
	return models, nil
}
