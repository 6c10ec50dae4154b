package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

// runnerPHP is the version that GitHub's Ubuntu comes with.
var runnerPHP = Release{toolchain.PHP, "8.3"}

func init() {
	register(ecosystem{
		actions:  map[string]Action{"shivammathur/setup-php": setUpAction(step.setUpPHP)},
		onDemand: map[string]Release{"php": runnerPHP},
		bins:     []string{sandbox.Home + "/.composer/vendor/bin"},
		standIns: map[string]string{
			"composer": `phar=$HOME/work/_tool/composer.phar
[ -f "$phar" ] || curl -fsSL -o "$phar" https://getcomposer.org/download/latest-stable/composer.phar
exec php "$phar" "$@"`,
		},
		beforeScript: providePHPForComposer,
		images:       imageStandIns{"php": imageOf(toolchain.PHP)},
		facts:        Facts{Programs: []string{"composer", "php"}},
	})
}

func (s step) setUpPHP(ctx context.Context) error {
	inFile := versionFiles{tool: toolchain.PHP}.read(ctx, s, cmp.Or(s.input("php-version-file"), ".php-version"))
	chain, err := use(ctx, s, toolchain.PHP, cmp.Or(s.input("php-version"), inFile, "latest"))
	if err != nil {
		return err
	}
	s.SetOutput("php-version", chain.Version.String())
	modules, err := s.Shell(ctx, nil, `"$1" -m`, chain.Root+"/bin/php")
	if err != nil {
		return err
	}
	installed := strings.Fields(strings.ToLower(modules))
	for _, extension := range s.list("extensions", "extension") {
		turnsOff := extension == "none" || strings.HasPrefix(extension, ":")
		if !turnsOff && !slices.Contains(installed, strings.ToLower(extension)) {
			s.Caveat(fmt.Sprintf("the PHP extension %s is not installed", extension))
		}
	}
	for _, tool := range append(s.list("tools"), s.list("coverage")...) {
		if tool != "none" && !strings.HasPrefix(tool, "composer") {
			s.Caveat(fmt.Sprintf("the PHP tool %s is not installed", tool))
		}
	}
	// The action lifts the cap on memory. A path that starts with a colon is read after PHP's own.
	settings := "memory_limit=-1\n" + strings.ReplaceAll(s.input("ini-values"), ",", "\n") + "\n"
	s.SetDefault("PHP_INI_SCAN_DIR", ":"+ownFolder(chain))
	return s.WriteFile(ctx, ownFolder(chain)+"/job.ini", settings, 0o644)
}

// providePHPForComposer gives the stand-in for Composer a PHP to run on.
func providePHPForComposer(ctx context.Context, job running.Job, text string) (string, error) {
	if len(callsOf(text, "composer")) > 0 {
		provide(ctx, job, "php", runnerPHP)
	}
	return text, nil
}
