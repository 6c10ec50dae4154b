package builtin

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	npmRoot  = sandbox.Home + "/.npm-global"
	pnpmRoot = running.ToolRoot + "/pnpm"
	// corepackBin holds a link to the host's Corepack, which writes its shims beside the name that it was found by.
	corepackBin = running.ToolRoot + "/corepack"
)

// defaultNode is for a job that sets none up, in a system that has none.
var defaultNode = Release{toolchain.Node, "lts/-1"}

func init() {
	register(ecosystem{
		actions: map[string]Action{
			"actions/setup-node": setUpAction(step.setUpNode),
			"oven-sh/setup-bun":  setUpAction(step.setUpBun),
			"pnpm/action-setup":  setUpAction(step.setUpPnpm),
			"pnpm/setup":         setUpAction(step.setUpPnpmWithRuntime),
		},
		activate: activators{toolchain.Node: activateNode},
		bins:     []string{npmRoot + "/bin", corepackBin, sandbox.Home + "/.bun/bin"},
		env: map[string]string{
			"NPM_CONFIG_PREFIX": npmRoot,
			// Corepack insists on npm's signatures, which mirrors drop. It still checks the hash in packageManager.
			"COREPACK_INTEGRITY_KEYS": "0",
		},
		hostEnv:  hostEnvs{toolchain.Node: nodeEnv},
		onDemand: map[string]Release{"node": defaultNode, "npm": defaultNode, "npx": defaultNode},
		standIns: map[string]string{
			"yarn": `exec npm exec --yes --loglevel=error --package=yarn@1 -- yarn "$@"`,
			"corepack": `npm install --global --loglevel=error corepack >&2
exec "$NPM_CONFIG_PREFIX/bin/corepack" "$@"`,
		},
		prepare:      prepareNode,
		beforeScript: beforeNodeScript,
		images:       imageStandIns{"node": imageOf(toolchain.Node)},
		facts: Facts{
			Programs:          strings.Fields("node npm npx"),
			PublishingActions: []string{"js-devtools/npm-publish", "changesets/action", "cycjimmy/semantic-release-action"},
			// npm asks for advisories on every install.
			OptionalRequests: []string{"/-/npm/v1/security/"},
		},
	})
}

func prepareNode(ctx context.Context, job running.Job) error {
	// npx fails without the first folder.
	_, err := job.Shell(ctx, nil, `mkdir -p "$1/lib" "$2"
		if found=$(PATH=$3 command -v corepack) && [ "$found" != "$4/corepack" ]; then ln -s "$found" "$2/"; fi`,
		npmRoot, corepackBin, job.SearchPath(), StandInDir)
	return err
}

func beforeNodeScript(ctx context.Context, job running.Job, text string) (string, error) {
	if len(callsOf(text, "yarn", "corepack")) > 0 {
		provide(ctx, job, "node", defaultNode)
	}
	return useHostBrowser(ctx, job, text)
}

var nodeVersionFiles = versionFiles{tool: toolchain.Node, alias: "nodejs", formats: formats{"package.json": nodeVersionInManifest}}

func nodeVersionInManifest(text string) string {
	manifest := parseJSON(text)
	return cmp.Or(textAt(manifest, "volta", "node"), devRuntimeVersion(manifest, "node"), textAt(manifest, "engines", "node"))
}

// devRuntimeVersion is the version of a runtime that a manifest wants its developers to use.
func devRuntimeVersion(manifest any, name string) string {
	runtimes, isList := valueAt(manifest, "devEngines", "runtime").([]any)
	if !isList {
		runtimes = []any{valueAt(manifest, "devEngines", "runtime")}
	}
	for _, runtime := range runtimes {
		if version := textAt(runtime, "version"); version != "" && strings.EqualFold(textAt(runtime, "name"), name) {
			return version
		}
	}
	return ""
}

// nodeEnv has Node's own fetch use the proxy only where it does so in silence.
// Before version 24 every process would print a warning, which fails tests of what a program prints.
func nodeEnv(node toolchain.Toolchain) map[string]string {
	if node.Version.Major() >= 24 {
		return map[string]string{"NODE_USE_ENV_PROXY": "1"}
	}
	return map[string]string{"NODE_USE_ENV_PROXY": ""}
}

func activateNode(ctx context.Context, job running.Job, chain toolchain.Toolchain) error {
	// Corepack writes its shims beside itself, and a global npm must hide this one.
	own := ownFolder(chain) + "/bin"
	job.AddPath(own)
	job.AddPath(npmRoot + "/bin")
	for name, value := range nodeEnv(chain) {
		job.SetDefault(name, value)
	}
	_, err := job.Shell(ctx, nil, `mkdir -p "$2"; for name in node npm npx corepack; do
		if [ -e "$1/$name" ]; then ln -sf "$1/$name" "$2/"; fi; done`, chain.Root+"/bin", own)
	return err
}

// maxVoltaExtends ends a chain of manifests that extend each other in a circle.
const maxVoltaExtends = 10

func (s step) setUpNode(ctx context.Context) error {
	files, file := nodeVersionFiles, s.input("node-version-file")
	// A manifest that names no version may take Volta's settings from another.
	files.formats = formats{"package.json": func(text string) string {
		for range maxVoltaExtends {
			version, extends := nodeVersionInManifest(text), textAt(parseJSON(text), "volta", "extends")
			if version != "" || extends == "" {
				return version
			}
			file = path.Join(path.Dir(file), extends)
			text = textOf(ctx, s, file)
		}
		return ""
	}}
	if _, err := s.setUp(ctx, files); err != nil {
		return err
	}
	return s.handOverPackages(ctx)
}

// packageCaches are where each package manager keeps its downloads.
var packageCaches = map[string][]string{
	"npm":  {sandbox.Home + "/.npm/_cacache"},
	"pnpm": {sandbox.Home + "/.local/share/pnpm/store", pnpmRoot + "/bin/store"},
	"yarn": {".yarn/cache", sandbox.Home + "/.yarn/berry/cache", sandbox.Home + "/.cache/yarn"},
}

// handOverPackages is setup-node's `cache`. Packing it takes longer than a download from the proxy,
// so it is done only for a workflow with an install that may not download.
func (s step) handOverPackages(ctx context.Context) error {
	manager, workflow := s.input("cache"), s.Uses().Node.File.Text
	isNeeded := strings.Contains(workflow, "--immutable-cache") || strings.Contains(workflow, "--offline")
	if !isNeeded || packageCaches[manager] == nil {
		return nil
	}
	item := running.Item{Kind: running.Cache, Name: "node-cache-" + manager}
	if slices.Contains(s.Stored(running.Cache), item.Name) {
		s.SetOutput("cache-hit", "true")
		return s.Fetch(ctx, item, "/")
	}
	s.AfterSuccess(func(ctx context.Context, post running.Step) error {
		return step{post}.storeCache(ctx, item.Name, packageCaches[manager])
	})
	return nil
}

func (s step) setUpPnpm(ctx context.Context) error {
	manifest := textOf(ctx, s, cmp.Or(s.input("package_json_file"), "package.json"))
	return s.installPnpm(ctx, manifest, !slices.Contains([]string{"", "false", "null"}, s.input("run_install")))
}

// setUpPnpmWithRuntime takes Node or Bun from the toolchains, where the action would have pnpm download it.
func (s step) setUpPnpmWithRuntime(ctx context.Context) error {
	manifest := textOf(ctx, s, cmp.Or(s.input("package-json-file"), "package.json"))
	name, version, _ := strings.Cut(s.input("runtime"), "@")
	declared := devRuntimeVersion(parseJSON(manifest), cmp.Or(name, "node"))
	if name == "" && declared != "" {
		name = "node"
	}
	var err error
	switch version = cmp.Or(version, declared); name {
	case "":
	case "node":
		if version == "" || version == "lts" {
			version = "lts/*"
		}
		_, err = use(ctx, s, toolchain.Node, version)
	case "bun":
		_, err = use(ctx, s, toolchain.Bun, cmp.Or(version, "latest"))
	default:
		err = fmt.Errorf("the sandbox has no %s", name)
	}
	if err != nil {
		return err
	}
	return s.installPnpm(ctx, manifest, manifest != "" && s.input("install") != "false")
}

func (s step) installPnpm(ctx context.Context, manifestText string, alsoPackages bool) error {
	manifest := parseJSON(manifestText)
	pinned, _, _ := strings.Cut(strings.TrimPrefix(textAt(manifest, "packageManager"), "pnpm@"), "+")
	version := cmp.Or(s.input("version"), pinned, textAt(manifest, "devEngines", "packageManager", "version"))
	if version == "" {
		return running.Failure("No pnpm version is given, in the step or as packageManager in package.json.")
	}
	s.SetEnv("PNPM_HOME", pnpmRoot+"/bin")
	s.AddPath(pnpmRoot + "/bin")
	command := fmt.Sprintf("npm install --global --no-audit --no-fund --loglevel=error --prefix %s %s", pnpmRoot, shell.Quote("pnpm@"+version))
	if alsoPackages {
		command += "\npnpm install"
	}
	return s.Bash(ctx, "", command)
}

var bunVersionFiles = versionFiles{tool: toolchain.Bun, usual: "package.json", formats: formats{
	"package.json": func(text string) string {
		manifest := parseJSON(text)
		if version, isBun := strings.CutPrefix(textAt(manifest, "packageManager"), "bun@"); isBun {
			return version
		}
		return textAt(manifest, "engines", "bun")
	},
}}

func (s step) setUpBun(ctx context.Context) error {
	chains, err := s.setUp(ctx, bunVersionFiles)
	if err != nil {
		return err
	}
	s.SetOutput("bun-path", chains[len(chains)-1].Root+"/bin/bun")
	return nil
}

// useHostBrowser returns a script in which `playwright install` provides this machine's Chromium.
func useHostBrowser(ctx context.Context, job running.Job, text string) (string, error) {
	if !strings.Contains(text, "playwright") {
		return text, nil
	}
	const standIn = running.ToolRoot + "/playwright-install"
	text = prefixCommands(text, standIn+" env ", func(argv []string) bool {
		at := slices.IndexFunc(argv, func(word string) bool { return strings.HasPrefix(path.Base(word)+"@", "playwright@") })
		return at >= 0 && at+1 < len(argv) && strings.HasPrefix(argv[at+1], "install")
	})
	return text, job.WriteFile(ctx, standIn, script("playwright"), 0o755)
}
