package toolchain

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

// This is the one file of the package that knows any tool. A new one needs a name and a recipe.

// The tools.
const (
	Go           Tool = "go"
	GolangciLint Tool = "golangci-lint"
	Python       Tool = "python"
	Node         Tool = "node"
	Bun          Tool = "bun"
	Java         Tool = "java"
	Maven        Tool = "maven"
	Gradle       Tool = "gradle"
	Rust         Tool = "rust"
	Ruby         Tool = "ruby"
	PHP          Tool = "php"
	ClangFormat  Tool = "clang-format"
	Postgres     Tool = "postgres"
	MySQL        Tool = "mysql"
	Redis        Tool = "redis"
	MongoDB      Tool = "mongodb"
)

// preinstalled are the tools that a job may use with no set-up step. Only these
// are looked for on the host.
var preinstalled = []Tool{Go, Python, Node, Java, Rust, Maven}

// A recipe holds the facts that differ between tools.
type recipe struct {
	// program is in the toolchain's bin folder, and prints its version when given versionFlag.
	program, versionFlag string
	// recordedVersion, for a tool that is slow to start, reads the version from its files.
	recordedVersion func(root string) string
	// askRoot makes the program print its root, which sees through version managers' shims.
	askRoot []string
	// sharedPrefix is set for tools that are often installed among other things,
	// as in ~/.local, so that their root is not theirs alone.
	sharedPrefix bool
	// movable is set for tools that find their files from where their program is.
	movable bool
	// channels are the words that mark a build which is no release, in what the program prints.
	channels []string
	// toSemver rewrites a version that the tool's users write in a way of their own.
	toSemver func(version string) string
	// aliasAt replaces an alias whose meaning moves with the calendar, and lineAt gives the newest line of a day.
	aliasAt func(version string, then time.Time) string
	lineAt  func(then time.Time) *semver.Version
	// majorLines is set where a line is named by its first number alone.
	majorLines bool

	// cacheName is a pattern for its folder in a tool cache.
	cacheName string
	// condaName is its package, and condaRoot where that keeps the toolchain.
	condaName, condaRoot string
	// condaChannel ends the build string of a variant that is published beside the ordinary build.
	condaChannel string
	// condaArgs are added to the install.
	condaArgs func(version string) []string
}

var recipes = map[Tool]recipe{
	Go: {
		program: "go", versionFlag: "version", askRoot: []string{"env", "GOROOT"},
		toSemver: func(version string) string { return strings.TrimPrefix(version, "go") },
		movable:  true, cacheName: "go", condaName: "go-nocgo", condaRoot: "go",
		lineAt: func(then time.Time) *semver.Version {
			return newLine(1, 10+releasesSince(2018, time.February, 12, 6, then))
		},
	},
	GolangciLint: {cacheName: "golangci-lint", condaName: "golangci-lint", condaArgs: alone},
	Python: {
		program: "python3", versionFlag: "--version", askRoot: []string{"-Ic", "import sys; print(sys.base_prefix)"},
		sharedPrefix: true, toSemver: strings.NewReplacer("~=", "^", "==", "=").Replace,
		cacheName: "Python", condaName: "python", condaChannel: "t", condaArgs: func(string) []string { return []string{"pip"} },
		lineAt: func(then time.Time) *semver.Version {
			return newLine(3, 8+releasesSince(2019, time.October, 7, 12, then))
		},
	},
	Node: {
		program: "node", versionFlag: "--version", askRoot: []string{"-p", "path.resolve(process.execPath, '../..')"},
		sharedPrefix: true, toSemver: nodeToSemver, movable: true, cacheName: "node", condaName: "nodejs",
		aliasAt: nodeAlias, majorLines: true,
		lineAt: func(then time.Time) *semver.Version {
			return newLine(10+releasesSince(2018, time.April, 20, 6, then), 0)
		},
	},
	Bun: {movable: true, cacheName: "bun", condaName: "bun"},
	Java: {
		program: "javac", versionFlag: "-version", recordedVersion: javaRelease, toSemver: javaToSemver,
		movable: true, cacheName: "Java_*_jdk", condaName: "openjdk", condaRoot: "lib/jvm", majorLines: true,
		lineAt: func(then time.Time) *semver.Version {
			return newLine(10+releasesSince(2018, time.March, 19, 6, then), 0)
		},
	},
	Maven: {
		program: "mvn", versionFlag: "--version", recordedVersion: mavenRelease,
		movable: true, cacheName: "maven", condaName: "maven", condaRoot: "opt/maven", condaArgs: alone,
	},
	Gradle: {movable: true, cacheName: "gradle", condaName: "gradle", condaArgs: alone},
	Rust: {
		program: "rustc", versionFlag: "--version", askRoot: []string{"--print", "sysroot"},
		sharedPrefix: true, channels: []string{"nightly", "beta"}, movable: true, cacheName: "rust", condaName: "rust", condaArgs: withRustStd,
		lineAt: rustLineAt,
	},
	Ruby:        {toSemver: rubyToSemver, cacheName: "Ruby", condaName: "ruby"},
	PHP:         {cacheName: "php", condaName: "php"},
	ClangFormat: {cacheName: "clang-format", condaName: "clang-format"},
	Postgres:    {cacheName: "PostgreSQL", condaName: "postgresql"},
	MySQL:       {cacheName: "MySQL", condaName: "mysql-server"},
	Redis:       {cacheName: "Redis", condaName: "redis-server"},
	MongoDB:     {cacheName: "MongoDB", condaName: "mongodb"},
}

// alone leaves out the compilers and JDKs that a package depends on, since a job brings its own.
func alone(string) []string { return []string{"--no-deps"} }

func withRustStd(version string) []string {
	cpu := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	return []string{"rust-std-" + cpu + "-unknown-linux-gnu=" + version, "--no-deps"}
}

// rustLineAt counts the six-week trains since 1.1.
func rustLineAt(then time.Time) *semver.Version {
	const train = 6 * 7 * 24 * time.Hour
	return newLine(1, 1+int(then.Sub(time.Date(2015, time.June, 25, 0, 0, 0, 0, time.UTC))/train))
}

func nodeToSemver(version string) string { return nodeAlias(version, time.Now()) }

func nodeAlias(version string, then time.Time) string {
	if line, ok := strings.CutPrefix(strings.ToLower(version), "lts/"); ok {
		return strconv.Itoa(nodeLTS(line, then))
	}
	if version == "node" {
		return "latest"
	}
	return version
}

// nodeLines are Node's long-term lines, from version 12 on.
var nodeLines = []string{"erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton", "lithium"}

// nodeLTS relies on Node's calendar: an even line enters long-term support late each October.
func nodeLTS(name string, now time.Time) int {
	if i := slices.Index(nodeLines, name); i >= 0 {
		return 12 + 2*i
	}
	newest := 2 * (now.AddDate(0, -10, 0).Year() - 2013)
	back, _ := strconv.Atoi(name) // "*" is the newest, "-1" the one before
	return newest + 2*back
}

func rubyToSemver(version string) string {
	if version == "ruby" {
		return "latest"
	}
	return strings.TrimPrefix(version, "ruby-")
}

// javaToSemver makes 8 of 1.8, and drops the build number.
func javaToSemver(version string) string {
	version, _, _ = strings.Cut(strings.TrimPrefix(version, "1."), "+")
	return version
}

func javaRelease(root string) string {
	if _, err := os.Stat(filepath.Join(root, "bin", "javac")); err != nil {
		return ""
	}
	release, _ := os.ReadFile(filepath.Join(root, "release"))
	_, version, _ := strings.Cut(string(release), "JAVA_VERSION=")
	version, _, _ = strings.Cut(version, "\n")
	if version == "" {
		return ""
	}
	return javaToSemver(strings.Trim(version, `"`)) + ".0" // a first release is named by its major alone
}

func mavenRelease(root string) string {
	jars, _ := filepath.Glob(filepath.Join(root, "lib", "maven-core-*.jar"))
	if len(jars) == 0 {
		return ""
	}
	jar, _ := filepath.EvalSymlinks(jars[0])
	return strings.Replace(filepath.Base(jar), ".x.", ".0.", 1)
}
