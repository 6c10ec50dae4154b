package ecosystem

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// The code of these ecosystems is not parsed. Their tools and files are known, for the audit and for fixers.

var ruby = &Ecosystem{
	Name: "Ruby",
	Files: Files{
		Tests:     "*_spec.rb",
		Settings:  ".rspec .rubocop*.yml Rakefile",
		Manifests: []Manifest{{Names: "Gemfile", HoldsSettings: true}},
		Lockfiles: []Lockfile{{
			Names: "Gemfile.lock", Manager: "bundle", Exact: readGems,
			Refresh: Script{"bundle lock", `BUNDLE_FROZEN=false BUNDLE_DEPLOYMENT=false bundle lock`},
		}},
	},
	Tools: []Tool{
		{Names: "ruby", Takes: ScriptFile, InlineFlags: "-c -e"},
		{Names: "bundle", Launches: "exec", RunsProject: "install exec update"},
		{Names: "rake", Takes: Tasks, RunsProject: "*"},
		{Names: "rspec", Checks: Test, RunsProject: "*"},
		{Names: "cucumber, rails test", Checks: Test},
		{Names: "rubocop", Checks: Lint, Fix: &Fix{Add: "--autocorrect"}, RunsProject: "*"},
		{Names: "jekyll, fastlane", RunsProject: "*"},
	},
	Packages: Packages{Advisories: "RubyGems", InstallFolders: "vendor/bundle", Publish: "gem push", TrustedPublishing: true},
	Logs: Logs{
		LintError:  `[1-9]\d* offenses? detected`,
		FailedTest: `^rspec \S+ # (.+)`,
		FailedRun:  `\d+ examples?, [1-9]\d* failures?`,
	},
}

var php = &Ecosystem{
	Name: "PHP",
	Files: Files{
		Tests:     "*Test.php",
		Settings:  "phpunit.xml* phpstan*.neon* psalm.xml* phpcs.xml* .phpcs.xml*",
		Manifests: []Manifest{{Names: "composer.json", HoldsSettings: true}},
		Lockfiles: []Lockfile{{Names: "composer.lock", Manager: "composer", Refresh: Script{"composer update", `composer update --lock --no-scripts`}}},
	},
	Tools: []Tool{
		{Names: "composer", Takes: PackageScript, RunsProject: "install update run"},
		{Names: "phpunit", Checks: Test, RunsProject: "*"},
		{Names: "pest", Checks: Test},
		{Names: "phpcs", Checks: Lint},
		{Names: "phpstan, psalm", Checks: Type},
	},
}

var dotnet = &Ecosystem{
	Name:  ".NET",
	Files: Files{Tests: "*Test.cs *Tests.cs"},
	Tools: []Tool{
		{Names: "dotnet", RunsProject: "build test run restore publish pack"},
		{Names: "dotnet test", Checks: Test},
		{Names: "dotnet build", Checks: Build},
		{Names: "dotnet format", Checks: Format, CheckFlags: "--verify-no-changes", Fix: &Fix{}},
		{Names: "msbuild", RunsProject: "*"},
	},
	Packages: Packages{Publish: "nuget push, dotnet nuget push", TrustedPublishing: true},
	Logs: Logs{
		CompileError: `error (?:CS|C|LNK)\d{4}:`,
		FailedTest:   `^\s+Failed ([\w.]+) \[[\d.< ]+m?s\]`,
	},
}

func readGems(file *pipeline.File, add addVersion) error {
	inGems := false
	for n, line := range lines(file) {
		if startsSection(line) {
			inGems = line == "GEM"
		} else if spec, ok := strings.CutPrefix(line, "    "); ok && inGems && !strings.HasPrefix(spec, " ") {
			name, version, _ := strings.Cut(strings.TrimSuffix(spec, ")"), " (")
			version, _, _ = strings.Cut(version, "-") // a platform may follow
			add(name, version, n)
		}
	}
	return nil
}
