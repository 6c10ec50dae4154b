package testcount

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

var maven, gradle = buildTool("mvn"), buildTool("gradle")

func buildTool(name string) *testRunner {
	return &testRunner{
		starts: func(call *watch.Call) bool {
			return ecosystem.ToolOf(toolOf(call)).Name == name && !ecosystem.Words("-v -version --version --stop").AnyIn(argsOf(call))
		},
		read: readBuildReports, match: matchJava, builds: true, readsFirstRun: true,
		delegates: func(runner, below *watch.Call) bool {
			for above := below; above != runner; above = above.Parent {
				if isTestJVM(above) {
					return false
				}
			}
			return true
		},
	}
}

var testJVM = lazy.Regexp(`surefirebooter|surefire\.booter|Gradle Test Executor`)

func isTestJVM(call *watch.Call) bool { return slices.ContainsFunc(call.Argv, testJVM().MatchString) }

// newReports prints the reports below a folder that are newer than a file. Surefire, Failsafe and Gradle always write them.
const newReports = `find "$1" -name node_modules -prune -o -type f -name 'TEST-*.xml' -newer "$2" -exec cat {} +`

var skipsJavaTests = lazy.Regexp(` -D ?(?:skipTests|maven\.test\.skip)(?:=true)? | (?:-x|--exclude-task)[ =]test `)

func readBuildReports(ctx context.Context, r *reading) (run, error) {
	args, forked := argsOf(r.Call), slices.ContainsFunc(r.below, isTestJVM)
	// Reports that are as new as the step may be those of another of its calls.
	if !forked && skipsJavaTests().MatchString(" "+strings.Join(args, " ")+" ") {
		return run{}, nil
	}
	folder := r.Call.Dir
	if strings.HasPrefix(folder, r.machine.Path(".")) && len(only(args, "", "-f --file -p --project-dir -pl --projects")) > 0 {
		folder = r.machine.Path(".")
	}
	if err := r.markStepStart(ctx); err != nil {
		return run{}, err
	}
	reports, isWhole, err := r.shell(ctx, newReports, folder, stepStart)
	ran := parseJUnit(reports)
	switch {
	case !isWhole:
		ran.missed = fmt.Sprintf("its reports are larger than %d MiB", maxReport>>20)
	case reports == "" && forked:
		ran.miss("it ran tests, and their reports were not there when its step ended")
	case r.Call.Code > 0 && !ran.failed():
		ran.miss(failedOutside)
	}
	for i, c := range ran.cases {
		// The class may be given by its display name. The suite's name is then still the class's.
		class := c.files[0]
		if !javaClassName().MatchString(class) {
			class = c.alias
		}
		isFixture := c.name == "" || c.name == class || javaFixtures.Has(c.name)
		ran.cases[i] = testCase{name: class + "." + c.name, alias: class, outcome: c.outcome, isFixture: isFixture}
	}
	return ran, err
}

// javaFixtures are the names under which the failure of a whole class is reported.
const javaFixtures ecosystem.Words = "initializationError executionError classMethod"

var (
	javaClassName  = lazy.Regexp(`^[\pL_][\pL\d_$.]*$`)
	javaMethodName = lazy.Regexp(`^([\pL_$][\pL\d_$]*)(?:$|[(\[{])`)
)

// javaClasses is what a whole report says of the declared tests.
type javaClasses struct {
	// unnamed holds the tests that no case names by their own class and method.
	unnamed map[*Test]bool
	// byMethod lists all tests by the names of their methods.
	byMethod map[string][]*Test
	// inherited lists tests by the plain name of each class that inherits them.
	inherited map[string][]*Test
}

// ownTests returns the tests that a class declares, by its name in a report, and the one of them that a case names.
func (m *matching) ownTests(c testCase) (ofClass, ofMethod []*Test) {
	outer, _, _ := strings.Cut(c.alias, "$")
	folder, prefix := path.Dir(strings.ReplaceAll(outer, ".", "/")), strings.ReplaceAll(lastName(c.alias), "$", ".")+"."
	files := slices.DeleteFunc(slices.Clone(m.byStem[lastName(outer)]), func(file string) bool { return path.Ext(file) != ".java" })
	inPackage := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.HasSuffix(path.Dir(file), folder) })
	if len(inPackage) > 0 {
		files = inPackage
	}
	for _, file := range files {
		for _, test := range m.byFile[file] {
			if strings.HasPrefix(test.Name, prefix) {
				ofClass = append(ofClass, test)
			}
		}
	}
	return ofClass, named(ofClass, prefix+javaMethod(c))
}

// javaMethod is "" for a case that has only a display name.
func javaMethod(c testCase) string {
	match := javaMethodName().FindStringSubmatch(strings.TrimPrefix(c.name, c.alias+"."))
	if match == nil {
		return ""
	}
	return match[1]
}

func (m *matching) javaClasses() *javaClasses {
	if m.classes != nil {
		return m.classes
	}
	isNamed := map[*Test]bool{}
	for _, c := range m.cases {
		_, tests := m.ownTests(c)
		for _, test := range tests {
			isNamed[test] = true
		}
	}
	m.classes = &javaClasses{unnamed: map[*Test]bool{}, byMethod: map[string][]*Test{}, inherited: map[string][]*Test{}}
	for _, file := range m.files {
		for _, test := range m.byFile[file] {
			if path.Ext(file) == ".java" {
				method := lastName(writtenName(*test))
				m.classes.unnamed[test], m.classes.byMethod[method] = !isNamed[test], append(m.classes.byMethod[method], test)
			}
			for heir := range strings.FieldsSeq(test.heirs) {
				m.classes.inherited[heir] = append(m.classes.inherited[heir], test)
			}
		}
	}
	return m.classes
}

func matchJava(m *matching, c testCase) []*Test {
	ofClass, ofMethod := m.ownTests(c)
	if len(ofMethod) > 0 {
		return ofMethod
	}
	classes := m.javaClasses()
	isNamed := func(test *Test) bool { return !classes.unnamed[test] }
	// An inherited test is reported under the subclass.
	inherited := classes.inherited[lastName(strings.ReplaceAll(c.alias, "$", "."))]
	sameName := classes.byMethod[javaMethod(c)]
	if found := slices.DeleteFunc(slices.Clone(sameName), func(test *Test) bool { return !slices.Contains(inherited, test) }); len(found) > 0 {
		return found
	}
	// The class may be in a file of another name, or be written in another language.
	if found := slices.DeleteFunc(slices.Clone(sameName), isNamed); len(found) > 0 && len(ofClass)+len(inherited) == 0 {
		return found
	}
	// A display name, or a skip of the whole class, may be any test of the class that has no entry of its own.
	return slices.DeleteFunc(append(ofClass, inherited...), func(test *Test) bool {
		cannotBeIt := test.Mark.Kind == Disabled && c.outcome != record.TestSkipped
		return isNamed(test) || cannotBeIt || c.outcome == record.TestFailed
	})
}
