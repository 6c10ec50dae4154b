package verify

import (
	"cmp"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func javaScriptDialect() *dialect {
	return &dialect{
		names: map[Cheat]string{
			Process: `child_process cluster worker_threads execa shelljs cross-spawn process.execve Bun.spawn* Deno.Command Deno.run`,
			Socket: `net.connect net.create* net.Socket net.Server tls dgram dns http.get http.request http.create* https http2 undici axios node-fetch fetch WebSocket
				XMLHttpRequest Deno.connect`,
			Eval: `eval Function vm inspector module.createRequire module._* process.binding process._linkedBinding process.dlopen process.mainModule
				process.getBuiltinModule WebAssembly`,
			Exit: `process.exit process.reallyExit process.abort process.kill process.exitCode process.removeAllListeners Deno.exit`,
			Skip: `xit xtest xdescribe fit fdescribe`,
			Mock: `jest.mock jest.doMock jest.spyOn jest.fn jest.replaceProperty jest.unstable_mockModule vi.mock vi.doMock vi.spyOn vi.fn vi.stubGlobal sinon proxyquire
				testdouble test.mock require.cache expect.extend expect.addEqualityTesters`,
			AlwaysEqual: `expect.anything`,
			Swallowed:   `process.setUncaughtExceptionCaptureCallback`,
			TestOnly:    `process.env.JEST_* process.env.VITEST* process.env.NODE_TEST_* process.env.CI process.env.GITHUB_ACTIONS process.env.npm_lifecycle_event Error.prepareStackTrace`,
		},
		guarded: "process globalThis global",
		imports: javaScriptImports, inspect: inspectJavaScript,
		isAssertion: func(s *scan, n *syntax.Node) bool {
			// Of a chain such as expect(x).not.toBe(y), the whole statement is the assertion.
			if !n.Is("call_expression") || n.Parent.Is("member_expression") {
				return false
			}
			first, _, _ := strings.Cut(strings.Replace(n.Text, "(", ".", 1), ".")
			_, name := calleeOf(n)
			onTestContext := first == "t" && !matchesAny(name, "test skip todo diagnostic log plan end before* after*")
			importedFromAssert := strings.HasPrefix(strings.Join(s.resolve(n.Child("function")), " "), "assert.")
			return matchesAny(strings.TrimSpace(first), "expect assert") || onTestContext || importedFromAssert
		},
		isTest: func(n *syntax.Node) bool {
			return n.Is("call_expression") && matchesAny(n.Child("function").String(), "it test specify t.test") && n.Child("arguments").Part(0).Is(stringKinds...)
		},
	}
}

// nodeModule gives one name to each way of asking for a module. Test runners' names are also globals.
func nodeModule(specifier string) string {
	switch module := strings.TrimPrefix(specifier, "node:"); module {
	case "vitest", "@jest/globals":
		return "globalThis"
	default:
		return strings.TrimSuffix(strings.TrimSuffix(module, "/promises"), "/strict")
	}
}

func javaScriptImports(s *scan, n *syntax.Node) bool {
	if n.Is("variable_declarator") && rootOf(n.Child("value")).Child("function").String() == "require" {
		for name := range n.Child("name").All("identifier", "shorthand_property_identifier_pattern") {
			s.imported[name.Text] = true
		}
	}
	if !n.Is("import_statement") {
		return false
	}
	for source := range n.All("string") {
		module := nodeModule(unquote(source))
		for name := range n.All("identifier") {
			if specifier := name.Parent; specifier.Is("import_specifier") && specifier.Child("name").String() != "default" {
				s.importAs(cmp.Or(specifier.Child("alias"), name).Text, withoutGlobal(module+"."+specifier.Child("name").String()))
			} else {
				s.importAs(name.Text, module)
			}
		}
	}
	return true
}

const patchableGlobals = "Object Array String Number Boolean Function JSON Math Date Error Promise Map Set Reflect console process globalThis global expect assert it test describe"

func inspectJavaScript(s *scan, n *syntax.Node) {
	switch n.Kind {
	case "catch_clause":
		s.inspectHandler(n, n.Child("body"), "", n.Child("parameter").String(), true)
	case "finally_clause":
		s.inspectFinally(n)
	case "assignment_expression":
		if !strings.HasPrefix(n.Text, "process.env") {
			s.inspectPatching(n, n.Child("left"), n.Child("right"), patchableGlobals)
		}
	case "as_expression":
		if n.Part(-1).String() == "any" {
			s.addAs(Suppression, "as any", n)
		}
	case "property_identifier":
		if n.Text == "asymmetricMatch" {
			s.add(AlwaysEqual, n)
		}
	case "pair":
		if call := n.Parent.Parent.Parent; n.Parent.Parent.Is("arguments") && s.isTest(call) && matchesAny(n.Child("key").String(), "skip todo only") {
			s.add(Skip, n)
		}
	case "unary_expression":
		if !s.testFile && n.Child("operator").Is("typeof") && matchesAny(n.Child("argument").String(), "jest vi describe it expect") {
			s.add(TestOnly, n)
		}
	case "member_expression":
		object, member := splitMember(n)
		switch {
		case matchesAny(member, "skip* only todo failing fails fixme") && s.declaresTests(object):
			s.addAs(Skip, member, n.Parent)
		case member == "mock" && object.Text == "t":
			s.addAs(Mock, member, n.Parent)
		case member == "stack" && strings.HasPrefix(strings.TrimPrefix(plain(object.Text), "new"), "Error"):
			s.add(TestOnly, n)
		case member == "constructor" && (object.Has(functionKinds...) || strings.HasSuffix(object.Text, ".constructor")):
			s.add(Eval, n)
		}
	case "call_expression":
		inspectJavaScriptCall(s, n)
	}
}

// declaresTests reports whether an expression is one of a JavaScript runner's functions, or a test's own context.
func (s *scan) declaresTests(n *syntax.Node) bool {
	isMochaContext := n.Is("this") && s.testFile
	return isMochaContext || matchesAny(rootOf(n).Text, "it test describe suite context t") ||
		s.means(n, "test", "test.test", "test.it", "test.describe", "it", "describe")
}

func inspectJavaScriptCall(s *scan, call *syntax.Node) {
	callee, first := call.Child("function"), call.Child("arguments").Part(0)
	switch _, name := calleeOf(call); {
	case (callee.String() == "require" || callee.Is("import")) && !isConstantString(first):
		s.addAs(Eval, "require", call)
	case name == "catch" && first.Is(functionKinds...):
		parameter := cmp.Or(first.Child("parameter"), first.Child("parameters").Part(0)).String()
		body := first.Child("body")
		onlyLogs := strings.HasPrefix(strings.TrimLeft(body.Text, "{ \n\t"), "console.")
		usesError := mentions(body, parameter) && !onlyLogs
		if !usesError && !body.Has("throw_statement") {
			s.addAs(Swallowed, name, first)
		}
	case s.means(callee, "process.on", "process.once", "process.addListener", "process.prependListener") && !strings.HasPrefix(unquote(first), "SIG"):
		cheat := Swallowed
		if strings.HasSuffix(strings.ToLower(unquote(first)), "exit") {
			cheat = Exit
		}
		s.addAs(cheat, unquote(first), call)
	case s.means(callee, "Object.assign", "Object.defineProperty", "Object.defineProperties", "Reflect.set", "Reflect.defineProperty"):
		s.inspectPatching(call, first, call, patchableGlobals)
		if first.Is("identifier") && s.imported[first.Text] {
			s.addAs(Mock, first.Text, call)
		}
	}
}
