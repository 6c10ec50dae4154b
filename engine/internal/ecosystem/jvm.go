package ecosystem

import (
	"path"
	"strings"

	grammar "github.com/tree-sitter/tree-sitter-java/bindings/go"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// JVM is Maven and Gradle. Of their languages, only Java is parsed.
var JVM = &Ecosystem{
	Name: "JVM",
	Language: Language{
		Grammars: map[string]syntax.Grammar{".java": grammar.Language},
		StandardModules: `java.io.File java.io.IOException java.math.BigDecimal java.math.BigInteger java.nio.file.Files java.nio.file.Path
			java.time.Duration java.time.Instant java.time.LocalDate java.util.ArrayDeque java.util.ArrayList java.util.Arrays java.util.Collection
			java.util.Collections java.util.Comparator java.util.Deque java.util.HashMap java.util.HashSet java.util.Iterator java.util.LinkedHashMap
			java.util.LinkedList java.util.List java.util.Locale java.util.Map java.util.Objects java.util.Optional java.util.Queue java.util.Set
			java.util.TreeMap java.util.TreeSet java.util.UUID java.util.function.Function java.util.function.Predicate java.util.function.Supplier
			java.util.regex.Pattern java.util.stream.Collectors java.util.stream.Stream`,
		Phrases: Phrases{Not: "!", And: "&&", Or: "||", IsMissing: "% == null", IsPresent: "% != null", Min: "Math.min", Max: "Math.max", Abs: "Math.abs"},
		Defect:  Defect{Functions: "method_declaration", Statement: `Integer.parseInt("pipeproof")`, Semicolon: AlwaysSemicolon},
	},
	Files: Files{
		Tests: "*Test.java *Tests.java *IT.java Test*.java *Test.kt *Tests.kt *Test.groovy *Spec.groovy *Test.scala *Spec.scala",
		Settings: `.mvn gradle.properties gradle-wrapper.properties buildSrc junit-platform.properties testng.xml checkstyle*.xml
			spotbugs*.xml pmd*.xml`,
		Scripts:   "mvnw gradlew",
		Output:    "target .gradle",
		Manifests: []Manifest{{Names: "pom.xml *.gradle *.gradle.kts *.versions.toml build.sbt", HoldsSettings: true}},
		Lockfiles: []Lockfile{{Names: "gradle.lockfile"}},
	},
	Tools: []Tool{
		{
			Names: "mvn", Aliases: "mvnw", ValueFlags: "-f -pl -P -s -T --file", Takes: Tasks, TestTasks: "install package verify",
			Runner: surefire, Reads: ".java", RunsProject: "*",
			PluginFixes: map[string]string{
				"spotless-maven-plugin": "spotless:apply", "fmt-maven-plugin": "fmt:format", "spring-javaformat-maven-plugin": "spring-javaformat:apply",
			},
		},
		{Names: "mvn spotless:check", Fix: &Fix{Instead: "spotless:apply"}},
		{Names: "mvn fmt:check", Fix: &Fix{Instead: "fmt:format"}},
		{Names: "mvn formatter:validate", Fix: &Fix{Instead: "formatter:format"}},
		{Names: "mvn spring-javaformat:validate", Fix: &Fix{Instead: "spring-javaformat:apply"}},
		{Names: "mvn impsort:check", Fix: &Fix{Instead: "impsort:sort"}},
		{
			Names: "gradle", Aliases: "gradlew", ValueFlags: "-p -x", Takes: Tasks, TestTasks: "build",
			Runner: &TestRunner{Name: "gradle"}, Reads: ".java", RunsProject: "*",
			PluginFixes: map[string]string{"spotlessApply": "spotlessApply", "checkFormat": "format"},
		},
		{Names: "gradle spotlessCheck", Fix: &Fix{Instead: "spotlessApply"}},
		{Names: "gradle ktlintCheck", Fix: &Fix{Instead: "ktlintFormat"}},
		{Names: "gradle checkFormat", Fix: &Fix{Instead: "format"}},
		{Names: "sbt, ant", Takes: Tasks, RunsProject: "*"},
		{Names: "lein", RunsProject: "*"},
		{Names: "lein test", Checks: Test},
		{Names: "ktlint", Checks: Lint, Fix: &Fix{Add: "--format"}},
		{Names: "google-java-format", Checks: Format, CheckFlags: "--set-exit-if-changed", Fix: &Fix{Drop: "--dry-run -n", Add: "--replace"}},
	},
	Packages: Packages{
		InstallsOwnCode: lazy.Regexp(`^(?:mvnw?|gradlew?|javac)\b`),
		Publish:         "mvn deploy, mvnw deploy, mvn release:perform, gradle publish, gradlew publish",
	},
	Logs: Logs{
		RegistryRefused: `Could not transfer artifact .*(?:status(?: code)?:? 40[13]|Not authorized)`,
		RegistryDown: `
			Could not transfer artifact .*(?:status(?: code)?:? (?:5\d\d|429)|timed out|Connection re|Unknown host|name resolution)
			Could not (?:GET|HEAD) '.*(?:status code (?:5\d\d|429)|timed out)`,
		// Maven goes on after a warning that an artifact is missing.
		DependencyProblem: `Could not resolve (?:all )?(?:dependencies|files|artifacts) for|^\[(?:ERROR|FATAL)\].*Could not find artifact`,
		CompileError:      `COMPILATION ERROR|Fatal error compiling|Compilation failed|\.java:\[\d+,\d+\] [^u]|\.java:\d+: error: |^e: \S+\.kts?:`,
		FormatError:       `(?i)format(?:ting)? violations|non-complying files`,
		LintError:         `[1-9]\d* Checkstyle violations?|Checkstyle rule violations`,
		OutOfMemory:       `OutOfMemoryError`,
		TestTimeout:       `TestTimedOutException`,
		FailedTest: `
			^(?:\[ERROR\] )?([\w.$]+(?:\([\w.$, ]*\))?(?:\[.*\])?)\s+(?:-- )?Time elapsed.* <<< (?:FAILURE|ERROR)!
			^([\w.$]+ > .+) FAILED$
			MethodSource \[className = '([\w.$]+)', methodName = '(\w+)'`,
		FailedRun:       `There (?:are test failures|were failing tests)|^FAILURES!`,
		FailedAssertion: `AssertionFailedError|ComparisonFailure`,
		DifferingValues: `expected: ?<(.*)> but was: ?<(.*)>`,
		Detail:          `^\* What went wrong|^> Task \S+ FAILED|^\[ERROR\] Failed to execute goal`,
		ClosingLine: `
			Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$|\d+ tests? (?:run|completed)[:,]\s
			^BUILD FAILED|BUILD FAILURE`,
		Boilerplate: `
			^\[ERROR\]\s*(?:$|Re-run Maven|To see the full|For more information|\[Help \d|After correcting)
			^\s+at (?:org\.(?:apache\.maven|codehaus)|sun\.|java\.)`,
		PassedCount: `^\[\w+\] Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: \d+$`,
		FailedCount: `^\[ERROR\] Tests run: \d+, .*Skipped: \d+$`,
		NoTests:     `No tests to run`,
		RanCount:    `^\[\w+\] Tests run: (?P<ran>\d+), Failures: \d+, Errors: \d+, Skipped: (?P<skipped>\d+)$`,
	},
}

var surefire = &TestRunner{
	Name: "mvn",
	OfFiles: func(_, files []string) []string {
		classes := mapped(files, func(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) })
		return append(strings.Fields(mavenTestsAlone), "-Dtest="+strings.Join(classes, ","))
	},
	// A short run ends before the optimising compiler pays.
	QuickEnv: []string{"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1"},
	Only: func(_, tests []string) []string {
		return []string{"-Dsurefire.failIfNoSpecifiedTests=false", "-Dtest=" + strings.Join(mapped(tests, surefireName), ",")}
	},
}

// mavenTestsAlone leaves out the plugins that only check. A linter's complaint would pass for a test's.
const mavenTestsAlone = `--batch-mode test -Dsurefire.failIfNoSpecifiedTests=false
	-Dcheckstyle.skip -Dspotless.check.skip -Dfmt.skip -Dpmd.skip -Dspotbugs.skip -Denforcer.skip -Danimal.sniffer.skip`

// surefireName takes Class.method, or the method(Class) of older versions, and gives Class#method.
func surefireName(test string) string {
	name, rest, _ := strings.Cut(strings.Split(test, "[")[0], "(")
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		return name[:dot] + "#" + name[dot+1:]
	}
	return strings.TrimSuffix(rest, ")") + "#" + name
}
