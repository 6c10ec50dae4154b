package config

// Task is a piece of work for model workers, which only its verifiers can accept.
type Task struct {
	// Path is the task's file or folder, from the top of the repository.
	Path string `json:"path,omitempty" yaml:"path"`
	// Editable names regions in it, or paths below it. Empty means all of its regions.
	Editable []string `json:"editable,omitempty" yaml:"editable"`
	// Verifiers must all accept. Each has the form KIND:ARGUMENT, such as pytest:tests.
	Verifiers []string `json:"verifiers,omitempty" yaml:"verifiers"`
	// Goal tells the workers what is wanted.
	Goal string `json:"goal,omitempty" yaml:"goal"`
	// Folder is where commands run. It defaults to the top of the repository.
	Folder string `json:"folder,omitempty" yaml:"folder"`
	// Workers defaults to 2.
	Workers int `json:"workers,omitempty" yaml:"workers"`
	// Minutes caps the search, and CheckSeconds one run of a verifier.
	Minutes      int `json:"minutes,omitempty"       yaml:"minutes"`
	CheckSeconds int `json:"check_seconds,omitempty" yaml:"check_seconds"`
	// Target is the score that ends a scored search. Minimise makes lower scores better.
	Target   *float64 `json:"target,omitempty"   yaml:"target"`
	Minimise bool     `json:"minimise,omitempty" yaml:"minimise"`
}
