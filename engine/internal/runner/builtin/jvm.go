package builtin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

func init() {
	register(ecosystem{
		actions: map[string]Action{
			"actions/setup-java":          setUpAction(step.setUpJava),
			"stcarolas/setup-maven":       setUpAction(step.setUpMaven),
			"gradle/actions/setup-gradle": setUpAction(step.setUpGradle),
		},
		activate: activators{toolchain.Java: activateJava},
		hostEnv:  hostEnvs{toolchain.Java: javaEnv},
		onDemand: map[string]release{"gradle": {toolchain.Gradle, "latest"}},
		images:   imageStandIns{"eclipse-temurin": imageOf(toolchain.Java), "openjdk": imageOf(toolchain.Java), "maven": mavenImage},
		facts: Facts{
			Programs:           strings.Fields("ant gradle java javac kotlinc mvn"),
			PublishingCommands: []string{"mvn deploy", "mvnw deploy", "mvn release:perform", "gradle publish", "gradlew publish"},
			NeedlessActions:    []string{"gradle/wrapper-validation-action", "gradle/actions/wrapper-validation"},
			Experimental:       []string{`-ea\b`},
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

func javaEnv(java toolchain.Toolchain) map[string]string {
	return map[string]string{"JAVA_HOME": java.Root}
}

func activateJava(_ context.Context, job running.Job, chain toolchain.Toolchain) error {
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
	version := s.input("gradle-version")
	if version == "" || version == "wrapper" {
		return nil
	}
	_, err := use(ctx, s, toolchain.Gradle, version)
	return err
}
