package order

import (
	"context"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
)

// Go runs tests in the order of their files and lines. So each test is renamed,
// and one new file for each package calls them under their old names.
const hidden = "pipeproof"

var goTest = lazy.Regexp(`^Test([^a-z]|$)`)

type goPackage struct{ dir, name string }

func arrangeGo(ctx context.Context, m *runner.Machine, _ *runner.Script, files []string, plan Plan) error {
	tests := map[goPackage][]string{}
	for _, name := range files {
		if !strings.HasSuffix(name, "_test.go") {
			continue
		}
		source, err := m.ReadFile(ctx, name)
		if err != nil {
			continue
		}
		if pkg, found, renamed := hideTests(name, string(source)); len(found) > 0 {
			tests[pkg] = append(tests[pkg], found...)
			if err := m.WriteFile(ctx, name, renamed, 0o644); err != nil {
				return err
			}
		}
	}
	for pkg, names := range tests {
		file := path.Join(pkg.dir, "pipeproof_"+pkg.name+"_order_test.go")
		if err := m.WriteFile(ctx, file, callers(pkg, names, plan), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// hideTests leaves alone a file that is built only on some condition, since its tests may not exist.
func hideTests(name, source string) (pkg goPackage, tests []string, renamed string) {
	nowhere := build.Context{GOOS: "none", GOARCH: "none", OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(source)), nil
	}}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if always, _ := nowhere.MatchFile("", path.Base(name)); err != nil || !always || strings.Contains(source, "//go:build") {
		return pkg, nil, source
	}
	for _, decl := range slices.Backward(file.Decls) {
		f, ok := decl.(*ast.FuncDecl)
		if ok && f.Recv == nil && goTest().MatchString(f.Name.Name) && f.Name.Name != "TestMain" && f.Type.Params.NumFields() == 1 {
			at := f.Name.Pos() - file.FileStart
			source, tests = source[:at]+hidden+source[at:], append(tests, f.Name.Name)
		}
	}
	slices.Reverse(tests)
	return goPackage{path.Dir(name), file.Name.Name}, tests, source
}

func callers(pkg goPackage, tests []string, plan Plan) string {
	tests = slices.Clone(tests)
	if plan.Reverse {
		slices.Reverse(tests)
	} else if plan.Seed != 0 {
		rand.New(rand.NewPCG(plan.Seed, 0)).Shuffle(len(tests), func(i, j int) { tests[i], tests[j] = tests[j], tests[i] })
	}
	var source strings.Builder
	fmt.Fprintf(&source, `package %s

import (
	pipeproofos "os"
	"testing"
)

func pipeproofRan(id string) {
	file, _ := pipeproofos.OpenFile(%q, pipeproofos.O_APPEND|pipeproofos.O_CREATE|pipeproofos.O_WRONLY, 0644)
	file.WriteString(id + "\n")
	file.Close()
}
`, pkg.name, ranFile)
	for _, test := range tests {
		id := path.Join(pkg.dir, pkg.name) + "." + test
		body := fmt.Sprintf("pipeproofRan(%q); %s%s(t)", id, hidden, test)
		if plan.Only != nil && !slices.Contains(plan.Only, id) {
			body = "t.SkipNow()"
		}
		fmt.Fprintf(&source, "\nfunc %s(t *testing.T) { %s }\n", test, body)
	}
	return source.String()
}
