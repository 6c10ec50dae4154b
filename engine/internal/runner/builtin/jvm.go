package builtin

import (
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"math/big"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

func init() {
	register(ecosystem{
		actions: map[string]Action{
			"actions/setup-java":          setUpAction(step.setUpJava),
			"stcarolas/setup-maven":       setUpAction(step.setUpMaven),
			"gradle/gradle-build-action":  setUpAction(step.setUpGradle),
			"gradle/actions/setup-gradle": setUpAction(step.setUpGradle),
		},
		activate:     activators{toolchain.Java: activateJava},
		hostEnv:      hostEnvs{toolchain.Java: javaEnv},
		onDemand:     map[string]Release{"gradle": {toolchain.Gradle, "latest"}, "mvn": {toolchain.Maven, "3"}},
		beforeScript: beforeJVMScript,
		sought: []soughtTool{
			{tool: toolchain.Java, missing: missingGradleToolchain, offer: offerJavaToGradle},
			{tool: toolchain.Maven, missing: mavenIsTooOld, offer: offerMaven},
		},
		images: imageStandIns{"eclipse-temurin": imageOf(toolchain.Java), "openjdk": imageOf(toolchain.Java), "maven": mavenImage},
		facts: Facts{
			Programs:        strings.Fields("ant gradle java javac kotlinc mvn"),
			NeedlessActions: []string{"gradle/wrapper-validation-action", "gradle/actions/wrapper-validation"},
			Experimental:    []string{`-ea\b`},
		},
	})
}

var (
	javaVersion   = lazy.Regexp(`\d+(\.\d+){0,2}`)
	jdkInMavenTag = lazy.Regexp(`(?:temurin|jdk)-\d+`)
)

// Version managers put the maker's name beside the number, as in temurin-21.0.2 or 21.0.2-tem.
func javaVersionInManager(text string) string {
	return javaVersion().FindString(valueAfter(strings.ReplaceAll(text, "=", " "), "java"))
}

var javaVersionFiles = versionFiles{tool: toolchain.Java, formats: formats{".tool-versions": javaVersionInManager, ".sdkmanrc": javaVersionInManager}}

func beforeJVMScript(ctx context.Context, job running.Job, script string) (string, error) {
	provideJava(ctx, job, script)
	return prepareGradle(ctx, job, script)
}

// provideJava fetches the default JDK of GitHub's runners for a script that needs one, where the sandbox's system has none.
func provideJava(ctx context.Context, job running.Job, script string) {
	needsJava := slices.ContainsFunc(shell.CommandsIn(script), func(argv []string) bool {
		return slices.Contains([]string{"java", "javac", "mvn", "mvnw", "gradle", "gradlew"}, path.Base(argv[0]))
	})
	if needsJava {
		provide(ctx, job, "java", Release{toolchain.Java, "17"})
	}
}

func javaEnv(java toolchain.Toolchain) map[string]string {
	return map[string]string{"JAVA_HOME": java.Root}
}

func activateJava(_ context.Context, job running.Job, chain toolchain.Toolchain) error { //nolint:unparam // every activator has this form
	job.SetEnv("JAVA_HOME", chain.Root)
	job.SetEnv(fmt.Sprintf("JAVA_HOME_%d_%s", chain.Version.Major(), running.Arch), chain.Root)
	job.AddPath(chain.Root + "/bin")
	return nil
}

func mavenImage(ctx context.Context, job running.Job, tag string) error {
	_, err := use(ctx, job, toolchain.Java, javaVersion().FindString(jdkInMavenTag().FindString(tag)))
	return err
}

func (s step) setUpJava(ctx context.Context) error {
	chains, err := s.setUp(ctx, javaVersionFiles)
	if err != nil {
		return err
	}
	var toolchains strings.Builder
	for i, chain := range chains {
		asked := append(running.Lines(s.input("java-version")), fmt.Sprint(chain.Version.Major()))
		fmt.Fprintf(&toolchains, "<toolchain><type>jdk</type><provides><version>%s</version><vendor>%s</vendor></provides>"+
			"<configuration><jdkHome>%s</jdkHome></configuration></toolchain>\n", asked[i], s.input("distribution"), chain.Root)
		s.SetOutput("path", chain.Root)
		s.SetOutput("version", chain.Version.String())
	}
	// Each use of the action adds to Maven's list of JDKs.
	const file, end = "~/.m2/toolchains.xml", "</toolchains>\n"
	earlier := strings.TrimSuffix(cmp.Or(textOf(ctx, s, file), "<toolchains>\n"), end)
	return s.WriteFile(ctx, file, earlier+toolchains.String()+end, 0o644)
}

func (s step) setUpMaven(ctx context.Context) error {
	_, err := use(ctx, s, toolchain.Maven, cmp.Or(s.input("maven-version"), "3"))
	return err
}

func (s step) setUpGradle(ctx context.Context) error {
	program := "./gradlew"
	if version := s.input("gradle-version"); version != "" && version != "wrapper" {
		program = "gradle"
		if _, err := use(ctx, s, toolchain.Gradle, version); err != nil {
			return err
		}
	}
	if s.input("arguments") == "" {
		return nil
	}
	command, err := BeforeScript(ctx, s, program+" "+strings.Join(running.Lines(s.input("arguments")), " "))
	if err != nil {
		return err
	}
	return s.Bash(ctx, s.input("build-root-directory"), command)
}

// missingGradleToolchain matches a build that asks for another JDK than the one that runs it. GitHub's runners have several.
var missingGradleToolchain = lazy.Regexp(`\{languageVersion=(\d+)`)

// offerJavaToGradle links a JDK into SDKMAN's folder, which Gradle searches.
func offerJavaToGradle(ctx context.Context, job running.Job, version string) error {
	chain, err := job.Toolchain(ctx, toolchain.Java, version)
	if err != nil {
		return err
	}
	_, err = job.Shell(ctx, nil, `mkdir -p "$2"; ln -sfn "$1" "$2/$3"`, chain.Root, job.Path("~/.sdkman/candidates/java"), chain.Label())
	return err
}

// mavenIsTooOld matches a build that wants a later Maven 3 than this machine's. GitHub's runners have the latest.
var mavenIsTooOld = lazy.Regexp(`(?:Detected Maven Version: \S+ is not in the allowed range \[?|requires Maven version )(3\.\d+)`)

func offerMaven(ctx context.Context, job running.Job, version string) error {
	_, err := use(ctx, job, toolchain.Maven, version)
	return err
}

// runnerJDKs are installed on GitHub's runners, where Gradle finds them with no set-up step.
var runnerJDKs = []string{"8", "11", "17", "21", "25"}

var gradleToolchainRequest = lazy.Regexp(`(?:JavaLanguageVersion\.of|jvmToolchain)\(["']?(\d+)["']?\)`)

// jdksNamedIn lists those of the runner's JDKs that Gradle's build scripts ask for by number.
func jdksNamedIn(scripts string) (versions []string) {
	for _, match := range gradleToolchainRequest().FindAllStringSubmatch(scripts, -1) {
		if slices.Contains(runnerJDKs, match[1]) && !slices.Contains(versions, match[1]) {
			versions = append(versions, match[1])
		}
	}
	return versions
}

// offerNamedJDKs spares a build the new start that each missing JDK would cost, often after all its other tests.
func offerNamedJDKs(ctx context.Context, job running.Job) error {
	requests, err := job.Shell(ctx, nil, `find . -maxdepth 6 -name node_modules -prune -o \( -name '*.gradle' -o -name '*.gradle.kts' \) -type f \
		-exec grep -hE 'JavaLanguageVersion|jvmToolchain' {} + || true`)
	if err != nil {
		return err
	}
	for _, version := range jdksNamedIn(requests) {
		_ = offerJavaToGradle(ctx, job, version) // the script may not need it, and if it does, Gradle says which one is missing
	}
	return nil
}

// pluginsFromCentral is an init script. Many plugins are also on Maven Central.
const pluginsFromCentral = `import org.gradle.util.GradleVersion
if (GradleVersion.current() >= GradleVersion.version('6.0')) {
  beforeSettings { it.pluginManagement.repositories { mavenCentral(); gradlePluginPortal() } }
}
`

// maxWrappers bounds the Gradle versions that one script can have fetched.
const maxWrappers = 3

// prepareGradle provides the JDKs that a build names, and stands in for Gradle's own servers where the job cannot reach them.
func prepareGradle(ctx context.Context, job running.Job, text string) (string, error) {
	if !strings.Contains(text, "gradle") {
		return text, nil
	}
	if err := offerNamedJDKs(ctx, job); err != nil {
		return "", err
	}
	if !job.Reachable(ctx, "https://plugins.gradle.org/") {
		if err := job.WriteFile(ctx, "~/.gradle/init.d/plugins.gradle", pluginsFromCentral, 0o644); err != nil {
			return "", err
		}
	}
	settings, err := job.Shell(ctx, nil, `find . -maxdepth 4 -name node_modules -prune -o -name gradle-wrapper.properties -type f -exec awk 1 {} + || true`)
	if err != nil {
		return "", err
	}
	var urls []string
	for _, match := range wrapperURL().FindAllStringSubmatch(settings, -1) {
		if url := strings.ReplaceAll(match[1], `\`, ""); !slices.Contains(urls, url) && len(urls) < maxWrappers {
			urls = append(urls, url)
		}
	}
	for _, url := range urls {
		if job.Reachable(ctx, url) {
			continue
		}
		if err := placeGradle(ctx, job, url); err != nil {
			return "", err
		}
	}
	return text, nil
}

var wrapperURL = lazy.Regexp(`(?m)^distributionUrl\s*=\s*(\S+/gradle-[\w.-]+\.zip)\s*$`)

// placeGradle puts a toolchain where the wrapper would have unpacked its download.
func placeGradle(ctx context.Context, job running.Job, url string) error {
	archive := path.Base(url)
	chain, err := job.Toolchain(ctx, toolchain.Gradle, javaVersion().FindString(archive))
	if err != nil {
		return nil //nolint:nilerr // the script may not run the wrapper, and if it does, the refused download says why it failed
	}
	sum := md5.Sum([]byte(url)) // the wrapper's own way to name the folder
	dir := path.Join("~/.gradle/wrapper/dists", strings.TrimSuffix(archive, ".zip"), new(big.Int).SetBytes(sum[:]).Text(36))
	_, err = job.Shell(ctx, nil, `launcher=$(find "$1/" -name 'gradle-launcher-*.jar' | head -n 1)
		mkdir -p "$2"; ln -sfn "${launcher%/lib/*}" "$2/gradle"; touch "$2/$3.ok"`, chain.Root, job.Path(dir), archive)
	return err
}
