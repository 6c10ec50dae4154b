package toolchain

// A recipe holds the facts that differ between tools.
type recipe struct {
	// program is in the toolchain's bin folder, and prints its version when given versionFlag.
	program, versionFlag string
	// askRoot makes the program print its root, which sees through version managers' shims.
	askRoot []string
	// sharedPrefix is set for tools that are often installed among other things,
	// as in ~/.local, so that their root is not theirs alone.
	sharedPrefix bool
	// cacheName is a pattern for its folder in a tool cache.
	cacheName string
	// condaName is its package, and condaRoot where that keeps the toolchain.
	condaName, condaRoot string
}

var recipes = map[Tool]recipe{
	Go: {
		program: "go", versionFlag: "version", askRoot: []string{"env", "GOROOT"},
		cacheName: "go", condaName: "go-nocgo", condaRoot: "go",
	},
	Python: {
		program: "python3", versionFlag: "--version", askRoot: []string{"-Ic", "import sys; print(sys.base_prefix)"},
		sharedPrefix: true, cacheName: "Python", condaName: "python",
	},
	Node: {
		program: "node", versionFlag: "--version", askRoot: []string{"-p", "path.resolve(process.execPath, '../..')"},
		sharedPrefix: true, cacheName: "node", condaName: "nodejs",
	},
	Java: {program: "javac", versionFlag: "-version", cacheName: "Java_*_jdk", condaName: "openjdk", condaRoot: "lib/jvm"},
	Rust: {
		program: "rustc", versionFlag: "--version", askRoot: []string{"--print", "sysroot"},
		sharedPrefix: true, cacheName: "rust", condaName: "rust",
	},
	Maven:        {program: "mvn", versionFlag: "--version", cacheName: "maven", condaName: "maven", condaRoot: "opt/maven"},
	Gradle:       {program: "gradle", versionFlag: "--version", cacheName: "gradle", condaName: "gradle"},
	GolangciLint: {program: "golangci-lint", versionFlag: "--version", sharedPrefix: true, cacheName: "golangci-lint", condaName: "golangci-lint"},
}

// preinstalled are the tools that a job may use with no set-up step. Only these
// are looked for on the host.
var preinstalled = []Tool{Go, Python, Node, Java, Rust, Maven}
