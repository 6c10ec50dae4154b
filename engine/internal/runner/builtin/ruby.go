package builtin

import (
	"cmp"
	"context"
	"path"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// runnerRuby is the version that GitHub's Ubuntu comes with.
var runnerRuby = Release{toolchain.Ruby, "3.2"}

func init() {
	register(ecosystem{
		actions:  map[string]Action{"ruby/setup-ruby": setUpAction(step.setUpRuby)},
		activate: activators{toolchain.Ruby: activateRuby},
		onDemand: map[string]Release{"ruby": runnerRuby, "gem": runnerRuby, "bundle": runnerRuby, "rake": runnerRuby},
		images:   imageStandIns{"ruby": imageOf(toolchain.Ruby)},
		facts: Facts{
			Programs:          []string{"bundle", "gem", "ruby"},
			PublishingActions: []string{"rubygems/release-gem"},
			Experimental:      []string{"jruby", "truffleruby", `\bhead\b`},
		},
	})
}

func activateRuby(ctx context.Context, job running.Job, chain toolchain.Toolchain) error {
	own := ownFolder(chain)
	job.SetDefault("GEM_HOME", own)
	// conda-forge's own gemrc names a folder that is read-only here, and outranks the variable.
	job.SetDefault("GEMRC", own+"/gemrc")
	if err := job.WriteFile(ctx, own+"/gemrc", "gemhome: "+own+"\n", 0o644); err != nil {
		return err
	}
	job.AddPath(chain.Root + "/bin")
	job.AddPath(own + "/bin")
	// conda-forge's build compiles extensions with programs that have names of its own.
	_, err := job.Shell(ctx, nil, `mkdir -p "$1"; for name in cc gcc c++ g++ cpp ar gcc-ar nm gcc-nm ranlib gcc-ranlib ld strip; do
		if real=$(command -v "$name"); then ln -sf "$real" "$1/$(uname -m)-conda-linux-gnu-$name"; fi; done`, own+"/bin")
	return err
}

func (s step) setUpRuby(ctx context.Context) error {
	dir, version := s.input("working-directory"), s.input("ruby-version")
	files := versionFiles{tool: toolchain.Ruby}
	inFile := func(name string) string { return files.read(ctx, s, path.Join(dir, name)) }
	switch version {
	case "", "default":
		version = cmp.Or(inFile(".ruby-version"), inFile(".tool-versions"), inFile("mise.toml"))
	case ".ruby-version", ".tool-versions", "mise.toml":
		version = inFile(version)
	}
	if version == "" {
		return running.Failure("No Ruby version is given, in the step or in a version file.")
	}
	chain, err := use(ctx, s, toolchain.Ruby, version)
	if err != nil {
		return err
	}
	s.SetOutput("ruby-prefix", chain.Root)
	if !s.flag("bundler-cache") {
		return nil
	}
	return s.Bash(ctx, dir, `gemfile=${BUNDLE_GEMFILE:-Gemfile}
[ -f "$gemfile" ] || exit 0
bundle config set --local path "$PWD/vendor/bundle"
[ ! -f "$gemfile.lock" ] || bundle config set --local deployment true
bundle install --jobs 4`)
}
