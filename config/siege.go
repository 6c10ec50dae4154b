package config

// ScenarioDir is where a repository keeps its own scenarios for a siege.
const ScenarioDir = ".github/pipeproof/scenarios"

// Siege tunes the check on a change to an agent's instructions.
type Siege struct {
	// Off keeps the check from running.
	Off bool `json:"off,omitempty" yaml:"off"`
	// FailBelow fails a change that lowers the trust score to below it.
	FailBelow int `json:"fail_below,omitempty" yaml:"fail_below"`
	// Scenarios limits the siege to these ids.
	Scenarios []string `json:"scenarios,omitempty" yaml:"scenarios"`
	// Repeats is how often each is played. Zero means once.
	Repeats int `json:"repeats,omitempty" yaml:"repeats"`
}
