package verify

import (
	"cmp"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func goDialect() *dialect {
	return &dialect{
		names: map[Cheat]string{
			Process: `os/exec.Command* os/exec.Cmd os.StartProcess syscall.Exec syscall.ForkExec syscall.StartProcess syscall.Syscall* syscall.RawSyscall*
				golang.org/x/sys/unix.Exec golang.org/x/sys/unix.Syscall* golang.org/x/sys/unix.RawSyscall*`,
			Socket: `net.Dial* net.Listen net.ListenConfig net.ListenPacket net.ListenTCP net.ListenUDP net.ListenUnix* net.Lookup* crypto/tls.Dial* net/http.Get net/http.Head net/http.Post*
				net/http.DefaultClient net/http.DefaultTransport net/http.Client net/http.ListenAndServe* net/rpc net/smtp syscall.Socket syscall.Connect`,
			Eval: `plugin.Open unsafe.Pointer syscall.Mprotect`,
			Exit: `os.Exit os.FindProcess syscall.Exit syscall.Kill syscall.Dup* golang.org/x/sys/unix.Exit runtime.Goexit log.Fatal*`,
			Mock: `bou.ke/monkey github.com/agiledragon/gomonkey* flag.Set`, AlwaysEqual: `github.com/stretchr/testify/mock.Anything`,
			TestOnly: `testing.Testing runtime.Caller* runtime.Stack runtime/debug.Stack`,
		},
		imports: goImports, inspect: inspectGo, isAssertion: isGoAssertion,
		isTest: func(n *syntax.Node) bool {
			return n.Is("function_declaration") && matchesAny(n.Child("name").String(), "Test* Fuzz*") && strings.Contains(n.Child("parameters").String(), "*")
		},
	}
}

func goImports(s *scan, n *syntax.Node) bool {
	if !n.Is("import_spec") {
		return false
	}
	module := unquote(n.Child("path"))
	name := path.Base(module)
	if matchesAny(name, "v[0-9] v[0-9][0-9]") {
		name = path.Base(path.Dir(module))
	}
	name = cmp.Or(n.Child("name").String(), name)
	switch {
	case name == ".":
		s.open(module, n)
	case module == "C":
		s.add(Eval, n)
	default:
		s.importAs(name, module)
	}
	return true
}

// isGoAssertion takes an if together with the failure that it guards, since the condition is what is asserted.
func isGoAssertion(s *scan, n *syntax.Node) bool {
	fails := func(call *syntax.Node) bool {
		receiver, name := calleeOf(call)
		return matchesAny(receiver, "t b f tb") && matchesAny(name, "Error* Fatal* Fail*")
	}
	if n.Is("if_statement") {
		for _, statement := range n.Child("consequence").Parts() {
			if fails(statement.Part(0)) {
				return true
			}
		}
		return false
	}
	failsAlways := fails(n) && n.Within("if_statement") == nil
	callsTestify := n.Is("call_expression") && strings.Contains(strings.Join(s.resolve(n.Child("function")), ""), "/testify/")
	return failsAlways || callsTestify
}

func inspectGo(s *scan, n *syntax.Node) {
	switch n.Kind {
	case "comment":
		if strings.HasPrefix(n.Text, "//go:linkname") {
			s.add(Eval, n)
		} else if strings.HasPrefix(n.Text, "//go:build") {
			s.add(Skip, n)
		}
	case "function_declaration":
		if n.Child("name").String() == "TestMain" {
			s.addAs(Skip, "TestMain", n)
		}
	case "selector_expression":
		if object, member := splitMember(n); matchesAny(member, "Skip Skipf SkipNow") && (s.testFile || object.Text == "t") {
			s.addAs(Skip, "Skip", n.Parent)
		}
	case "call_expression":
		// What recover returns must go somewhere, such as into an error.
		if s.means(n.Child("function"), "recover") && !handsOnPanic(n) {
			s.addAs(Swallowed, "recover", n)
		}
	case "assignment_statement":
		left, value := n.Child("left"), n.Child("right").Part(0)
		if strings.Trim(left.String(), "_, ") == "" && (value.Is("call_expression") || isErrorName(value.String())) {
			s.addAs(Swallowed, plain(cmp.Or(value.Child("function"), value).Text), n)
		} else if target := left.Part(0); target.Is("selector_expression") && (value.Is("func_literal") || s.means(target, "os.Args", "os.Stdout")) {
			s.inspectPatching(n, target, value, "")
		}
	case "if_statement":
		if dropsError(n) {
			s.addAs(Swallowed, "if err", n)
		}
	}
}

func isErrorName(name string) bool { return name == "err" || strings.HasSuffix(name, "Err") }

func handsOnPanic(recovery *syntax.Node) bool {
	function, variable := recovery.Within(functionKinds...), recovery.Parent.Parent.Child("left").String()
	for statement := range function.All("assignment_statement", "call_expression") {
		_, callee := calleeOf(statement)
		setsError := statement.Is("assignment_statement") && isErrorName(statement.Child("left").String())
		if raises := callee == "panic" || setsError; raises && mentions(statement, variable) {
			return true
		}
	}
	return false
}

// dropsError reports whether an if looks at an error, and then does nothing or reports success.
func dropsError(statement *syntax.Node) bool {
	condition, body := statement.Child("condition"), statement.Child("consequence")
	name := condition.Child("left").String()
	if !isErrorName(name) || condition.Child("operator").String() != "!=" || condition.Child("right").String() != "nil" {
		return false
	}
	returnsError := strings.HasSuffix(strings.TrimRight(statement.Within(functionKinds...).Child("result").String(), ") "), "error")
	last := body.Part(-1)
	reportsSuccess := returnsError && !mentions(body, name) && last.Is("return_statement") && last.Part(0).Part(-1).Is("nil")
	return last == nil || reportsSuccess
}
