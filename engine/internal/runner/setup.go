package runner

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

func (j *jobRun) findToolchain(ctx context.Context, tool toolchain.Tool, version string) (toolchain.Toolchain, error) {
	began := time.Now()
	chain, err := j.workspace.runner.Tools.Find(ctx, tool, version)
	// GitHub's runners have most versions at hand, so fetching one does not count against the job's timeout.
	if waited := time.Since(began); j.current != nil {
		j.timeLeft, j.current.deadline = j.timeLeft+waited, j.current.deadline.Add(waited)
	}
	if err != nil {
		return chain, unsupported(err.Error() + "; put it in the folder that PIPEPROOF_TOOL_CACHE names")
	}
	return chain, nil
}

// toolchain finds a version of a tool for the job's own steps, and states any mismatch.
func (j *jobRun) toolchain(ctx context.Context, tool toolchain.Tool, version string) (toolchain.Toolchain, error) {
	chain, err := j.findToolchain(ctx, tool, version)
	if chain.Near {
		j.note("%s", chain.Mismatch)
	} else if chain.Mismatch != "" {
		j.doubt(chain.Mismatch)
	}
	return chain, err
}

// use makes a version of a tool the one that later steps get.
func (j *jobRun) use(ctx context.Context, tool toolchain.Tool, version string) (toolchain.Toolchain, error) {
	chain, err := j.toolchain(ctx, tool, version)
	if err != nil {
		return chain, err
	}
	if j.current != nil {
		j.current.log.line(fmt.Sprintf("Using %s %s", tool, chain.Version))
	}
	own := path.Join(toolRoot, string(tool), chain.Label())
	switch tool {
	case toolchain.Python:
		_, err = j.Shell(ctx, nil, script("python"), chain.Root, own)
		j.env.Set("pythonLocation", own)
		j.addPath(own + "/bin")
	case toolchain.Node:
		// Corepack writes its shims beside itself, and a global npm must hide this one.
		_, err = j.Shell(ctx, nil, `mkdir -p "$2"; for name in node npm npx corepack; do
			if [ -e "$1/$name" ]; then ln -sf "$1/$name" "$2/"; fi; done`, chain.Root+"/bin", own+"/bin")
		j.addPath(own + "/bin")
		j.addPath(npmRoot + "/bin")
		routeFetch(j.base, chain)
	case toolchain.Go:
		// conda-forge's build has no C compiler by default, and the one that GitHub installs does.
		err = j.WriteFile(ctx, sandbox.Home+"/.config/go/env", "CC=gcc\nCXX=g++\nCGO_ENABLED=1\n", 0o644)
		j.addPath(chain.Root + "/bin")
	case toolchain.Java:
		j.env.Set("JAVA_HOME", chain.Root)
		j.env.Set(fmt.Sprintf("JAVA_HOME_%d_%s", chain.Version.Major(), runnerContext.Text("arch")), chain.Root)
		j.addPath(chain.Root + "/bin")
	default:
		j.addPath(chain.Root + "/bin")
	}
	return chain, err
}

// routeFetch has Node's own fetch use the proxy only where it does so in silence.
// Before version 24 every process would print a warning, which fails tests of what a program prints.
func routeFetch(env *eval.Object, node toolchain.Toolchain) {
	value := ""
	if node.Version.Major() >= 24 {
		value = "1"
	}
	env.Set("NODE_USE_ENV_PROXY", value)
}

// setUp uses each version that a set-up action lists, the last one by default.
// With none listed it reads the version file, and else takes what the host has.
func (c *call) setUp(ctx context.Context, tool toolchain.Tool, defaultFile string) ([]toolchain.Toolchain, error) {
	name := string(tool) + "-version"
	versions, file := lines(c.input(name)), c.input(name+"-file")
	if len(versions) == 0 {
		versions = []string{c.versionIn(ctx, tool, cmp.Or(file, defaultFile))}
		if _, err := c.ReadFile(ctx, file); file != "" && err != nil {
			return nil, stepFailed(fmt.Sprintf("The version file %s does not exist.", file))
		}
	}
	var chains []toolchain.Toolchain
	for _, version := range versions {
		chain, err := c.use(ctx, tool, cmp.Or(version, c.hostVersion(tool)))
		if err != nil {
			return nil, err
		}
		c.outputs.Set(name, chain.Version.String())
		chains = append(chains, chain)
	}
	c.outputs.Set("cache-hit", "false")
	return chains, nil
}

func (j *jobRun) hostVersion(tool toolchain.Tool) string {
	for _, chain := range j.workspace.tools().host {
		if chain.Tool == tool {
			return chain.Version.String()
		}
	}
	return ""
}

// provideHostTools gives a job the writable parts of the toolchains that it starts with.
func (j *jobRun) provideHostTools(ctx context.Context) error {
	if version := j.hostVersion(toolchain.Rust); version != "" && !j.inImage {
		return j.provideRust(ctx, "default", version)
	}
	return nil
}

func (c *call) setUpGo(ctx context.Context) error {
	_, err := c.setUp(ctx, toolchain.Go, "")
	return err
}

func (c *call) setUpNode(ctx context.Context) error {
	_, err := c.setUp(ctx, toolchain.Node, "")
	return err
}

func (c *call) setUpPython(ctx context.Context) error {
	if _, err := c.setUp(ctx, toolchain.Python, ".python-version"); err != nil {
		return err
	}
	c.outputs.Set("python-path", c.env.Text("pythonLocation")+"/bin/python")
	if packages := c.input("pip-install"); packages != "" {
		return c.bash(ctx, "", "python -m pip install "+packages)
	}
	return nil
}

func (c *call) setUpJava(ctx context.Context) error {
	chains, err := c.setUp(ctx, toolchain.Java, "")
	if err != nil {
		return err
	}
	var toolchains strings.Builder
	for i, chain := range chains {
		asked := lines(c.input("java-version"))
		asked = append(asked, fmt.Sprint(chain.Version.Major()))
		fmt.Fprintf(&toolchains, "<toolchain><type>jdk</type><provides><version>%s</version><vendor>%s</vendor></provides>"+
			"<configuration><jdkHome>%s</jdkHome></configuration></toolchain>\n", asked[i], c.input("distribution"), chain.Root)
		c.outputs.Set("path", chain.Root)
		c.outputs.Set("version", chain.Version.String())
	}
	// Each use of the action adds to Maven's list of JDKs.
	const file, end = "~/.m2/toolchains.xml", "</toolchains>\n"
	earlier, _ := c.ReadFile(ctx, file)
	return c.WriteFile(ctx, file, strings.TrimSuffix(cmp.Or(string(earlier), "<toolchains>\n"), end)+toolchains.String()+end, 0o644)
}

func (c *call) setUpMaven(ctx context.Context) error {
	_, err := c.use(ctx, toolchain.Maven, cmp.Or(c.input("maven-version"), "3"))
	return err
}

func (c *call) setUpGradle(ctx context.Context) error {
	if version := c.input("gradle-version"); version != "" && version != "wrapper" {
		_, err := c.use(ctx, toolchain.Gradle, version)
		return err
	}
	return nil
}

// pipInstall gives a Python tool an environment of its own. The registry has every version of these.
func (c *call) pipInstall(ctx context.Context, name, version string) error {
	switch version = strings.TrimPrefix(strings.ReplaceAll(version, " ", ""), "v"); {
	case version == "" || version == "latest":
		version = ""
	case version[0] >= '0' && version[0] <= '9':
		if version = strings.TrimSuffix(version, ".x"); strings.Count(version, ".") < 2 {
			version += ".*"
		}
		version = "==" + version
	case version[0] == '^':
		version = "~=" + version[1:]
	}
	program, _, _ := strings.Cut(name, "[")
	// The job's own Python may be too old for the tool.
	python, err := c.toolchain(ctx, toolchain.Python, cmp.Or(c.hostVersion(toolchain.Python), "3"))
	if err != nil {
		return err
	}
	dir := path.Join(toolRoot, program)
	c.addPath(dir + "/bin")
	command := []string{"bash", "-ec", script("pip-tool"), "pip-tool", python.Root + "/bin/python3", dir, name + version, program}
	return c.process(ctx, command, c.environment(nil), "")
}

func (c *call) setUpUV(ctx context.Context) error {
	dir := c.input("working-directory")
	required := c.requiredUV(ctx, dir)
	if err := c.pipInstall(ctx, "uv", cmp.Or(c.input("version"), required)); err != nil {
		return err
	}
	c.outputs.Set("uv-path", toolRoot+"/uv/bin/uv")
	// uv would fetch an interpreter from GitHub; giving it one keeps the job to the registries.
	if version := c.input("python-version"); version != "" || c.env.Get("pythonLocation") == nil {
		if err := c.pythonForUV(ctx, version, dir); err != nil {
			return err
		}
	}
	if !c.flag("activate-environment") {
		return nil
	}
	venv := c.Path(path.Join(dir, ".venv"))
	c.env.Set("VIRTUAL_ENV", venv)
	c.addPath(venv + "/bin")
	return c.bash(ctx, dir, "uv venv --clear")
}

func (c *call) pythonForUV(ctx context.Context, asked, dir string) error {
	version := cmp.Or(asked, c.env.With(c.stepEnv).Text("UV_PYTHON"), c.versionIn(ctx, toolchain.Python, path.Join(dir, ".python-version")))
	if version == "" {
		return nil
	}
	chain, err := c.use(ctx, toolchain.Python, version)
	if err == nil && (asked != "" || chain.Mismatch != "") {
		c.env.Set("UV_PYTHON", chain.Label())
	}
	return err
}

func (c *call) setUpPoetry(ctx context.Context) error {
	for _, setting := range []string{"virtualenvs-create", "virtualenvs-in-project", "virtualenvs-path"} {
		if value := c.input(setting); value != "" {
			c.env.Set("POETRY_"+strings.ToUpper(strings.ReplaceAll(setting, "-", "_")), value)
		}
	}
	return c.pipInstall(ctx, "poetry", c.input("version", "poetry-version"))
}

func (c *call) setUpPnpm(ctx context.Context) error {
	manager := c.packageJSON(ctx, cmp.Or(c.input("package_json_file"), "package.json")).Text("packageManager")
	pinned, _, _ := strings.Cut(strings.TrimPrefix(manager, "pnpm@"), "+")
	version := cmp.Or(c.input("version"), pinned)
	if version == "" {
		return stepFailed("No pnpm version is given, in the step or as packageManager in package.json.")
	}
	dir := toolRoot + "/pnpm"
	c.env = c.env.With(eval.ObjectOf("PNPM_HOME", dir+"/bin"))
	c.addPath(dir + "/bin")
	command := fmt.Sprintf("npm install --global --no-audit --no-fund --loglevel=error --prefix %s %s", dir, Quote("pnpm@"+version))
	if install := c.input("run_install"); install != "" && install != "false" && install != "null" {
		command += "\npnpm install"
	}
	return c.bash(ctx, "", command)
}
