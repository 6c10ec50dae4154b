package app

import (
	_ "embed" // for the manifest

	"go.yaml.in/yaml/v4"
)

// A copy of the top folder's app.yml, which a package cannot embed.
//
//go:embed app.yml
var manifest []byte

// Permissions returns what the App's manifest asks an installation for.
func Permissions() map[string]string {
	var parsed struct {
		Permissions map[string]string `yaml:"default_permissions"`
	}
	if err := yaml.Unmarshal(manifest, &parsed); err != nil {
		panic("the embedded app.yml is not valid: " + err.Error())
	}
	return parsed.Permissions
}
