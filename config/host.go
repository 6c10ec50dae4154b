package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Host is what the operator sets for the machine that Pipeproof runs on.
type Host struct {
	// DataDir holds records and the private Postgres.
	DataDir string
	// CacheDir holds what can be fetched or built again.
	CacheDir string
	// Backend is the kind of sandbox: auto, bwrap or docker.
	Backend string
	// Image is the system for jobs that need root and name no image, and under Docker for all that name none.
	Image string
	// Runtime is the Docker runtime for sandboxes, such as runsc for gVisor.
	Runtime string
	// Limits replace the default caps of a sandbox.
	Limits Limits
	// CacheMiB caps the build and download caches. Images may take half as much again. Zero keeps the default.
	CacheMiB int
	// EgressAllow lists the hosts that jobs may read from. The word "registries"
	// stands for this machine's package registries, "github" for GitHub, and
	// "downloads" for the makers' own. Empty means all three.
	EgressAllow []string
	// ToolCache is a folder of toolchains, laid out like that of GitHub's runners.
	ToolCache string
	// ActionsMirror is a folder of owner/name git repositories, which answers
	// in GitHub's place for an action, a git fetch or an archive of one of them.
	ActionsMirror string
	// AgentCommand is a coding agent that repairs ask for a patch. AgentMounts are
	// the absolute paths of this machine that it needs.
	AgentCommand string
	AgentMounts  []string
	// SearXNG is the address of the server that answers a besieged agent's searches.
	SearXNG string
	// LocalStack is the address of an emulator that a siege uses, and erases, in place of moto.
	LocalStack string
}

// HostFromEnv reads the PIPEPROOF_* variables that describe this machine.
func HostFromEnv() (Host, error) {
	host := Host{
		Backend:       os.Getenv("PIPEPROOF_SANDBOX"),
		Image:         os.Getenv("PIPEPROOF_SANDBOX_IMAGE"),
		Runtime:       os.Getenv("PIPEPROOF_SANDBOX_RUNTIME"),
		EgressAllow:   strings.FieldsFunc(os.Getenv("PIPEPROOF_EGRESS_ALLOW"), func(r rune) bool { return r == ',' || r == ' ' }),
		ToolCache:     cmp.Or(os.Getenv("PIPEPROOF_TOOL_CACHE"), os.Getenv("RUNNER_TOOL_CACHE")),
		ActionsMirror: os.Getenv("PIPEPROOF_ACTIONS_MIRROR"),
		AgentCommand:  os.Getenv("PIPEPROOF_AGENT_COMMAND"),
		AgentMounts:   filepath.SplitList(os.Getenv("PIPEPROOF_AGENT_MOUNTS")),
		SearXNG:       os.Getenv("PIPEPROOF_SEARXNG_URL"),
		LocalStack:    os.Getenv("PIPEPROOF_LOCALSTACK_URL"),
	}
	var err error
	if host.DataDir, err = folder("PIPEPROOF_DATA_DIR", "XDG_DATA_HOME", ".local/share"); err != nil {
		return Host{}, err
	}
	if host.CacheDir, err = folder("PIPEPROOF_CACHE_DIR", "XDG_CACHE_HOME", ".cache"); err != nil {
		return Host{}, err
	}
	for name, value := range map[string]*int{
		"PIPEPROOF_CACHE_MIB":          &host.CacheMiB,
		"PIPEPROOF_SANDBOX_MEMORY_MIB": &host.Limits.MemoryMiB,
		"PIPEPROOF_SANDBOX_PROCESSES":  &host.Limits.Processes,
		"PIPEPROOF_SANDBOX_DISK_MIB":   &host.Limits.DiskMiB,
		"PIPEPROOF_SANDBOX_OUTPUT_MIB": &host.Limits.OutputMiB,
		"PIPEPROOF_SANDBOX_MINUTES":    &host.Limits.Minutes,
	} {
		if text := os.Getenv(name); text != "" {
			if *value, err = strconv.Atoi(text); err != nil || *value <= 0 {
				return Host{}, fmt.Errorf("%s is %q, but must be a whole number above 0", name, text)
			}
		}
	}
	if text := os.Getenv("PIPEPROOF_SANDBOX_CPUS"); text != "" {
		if host.Limits.CPUs, err = strconv.ParseFloat(text, 64); err != nil || !(host.Limits.CPUs > 0) {
			return Host{}, fmt.Errorf("PIPEPROOF_SANDBOX_CPUS is %q, but must be a number above 0", text)
		}
	}
	return host, nil
}

func folder(name, xdgName, underHome string) (string, error) {
	if dir := os.Getenv(name); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv(xdgName); filepath.IsAbs(dir) {
		return filepath.Join(dir, "pipeproof"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set %s: %w", name, err)
	}
	return filepath.Join(home, underHome, "pipeproof"), nil
}
