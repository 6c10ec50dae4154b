package main

import (
	"cmp"
	"runtime/debug"
)

// version is set by `make dist`.
var version string

// versionOf falls back on what `go install` records of the module.
func versionOf() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}
