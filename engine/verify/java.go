package verify

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func javaDialect() *dialect {
	return &dialect{
		names: map[Cheat]string{
			Process: `ProcessBuilder Runtime.getRuntime.exec`,
			Socket: `java.net.Socket java.net.ServerSocket java.net.DatagramSocket java.net.HttpURLConnection java.net.http.HttpClient javax.net.SocketFactory
				java.nio.channels.SocketChannel java.nio.channels.ServerSocketChannel`,
			Eval: `Class.forName javax.script.ScriptEngineManager javax.tools.ToolProvider java.net.URLClassLoader java.lang.invoke invoke.MethodHandles sun.misc.Unsafe
				System.load System.loadLibrary`,
			Exit: `System.exit Runtime.getRuntime.exit Runtime.getRuntime.halt Runtime.getRuntime.addShutdownHook ProcessHandle.current`,
			Skip: `org.junit.Ignore org.junit.Assume org.junit.AssumptionViolatedException org.junit.jupiter.api.Disabled org.junit.jupiter.api.Assumptions
				org.junit.jupiter.api.condition org.opentest4j.TestAbortedException org.testng.SkipException Ignore Disabled`,
			Suppression: `SuppressWarnings edu.umd.cs.findbugs.annotations.SuppressFBWarnings`,
			Mock:        `org.mockito org.mockito.Mockito.mock* org.mockito.Mockito.spy org.mockito.Mockito.when org.easymock org.powermock System.setOut`,
			Swallowed:   `Thread.setDefaultUncaughtExceptionHandler`,
			TestOnly:    `StackWalker`,
		},
		imports: javaImports, inspect: inspectJava,
		isAssertion: func(_ *scan, n *syntax.Node) bool {
			if n.Is("method_invocation") && !n.Parent.Is("method_invocation") {
				first := n
				for first.Child("object").Is("method_invocation") {
					first = first.Child("object")
				}
				return matchesAny(first.Child("name").String(), "assert* fail verify")
			}
			return n.Is("assert_statement")
		},
		isTest: func(n *syntax.Node) bool {
			return n.Is("method_declaration") && slices.ContainsFunc(n.Part(0).Parts(), func(modifier *syntax.Node) bool {
				return strings.HasSuffix(modifier.Child("name").String(), "Test")
			})
		},
	}
}

func javaImports(s *scan, n *syntax.Node) bool {
	if !n.Is("import_declaration") {
		return n.Is("package_declaration")
	}
	if name := withoutGlobal(strings.Join(strings.Fields(n.Part(0).String()), "")); n.Has("asterisk") {
		s.open(name, n)
	} else {
		s.importAs(name[strings.LastIndexByte(name, '.')+1:], name)
	}
	return true
}

func inspectJava(s *scan, n *syntax.Node) {
	switch n.Kind {
	case "program":
		// The compiler reads these before all else, so one can end a comment or spell a name.
		for _, escape := range []string{`\u000a`, `\u000d`, `\u002a`, `\u002f`, `\u0022`, `\uu`} {
			for range strings.Count(strings.ToLower(n.Text), escape) {
				s.cheats = append(s.cheats, mark{cheat: Unreadable, what: escape, code: escape, line: 1})
			}
		}
	case "catch_clause":
		parameter := n.Part(0)
		caught := strings.TrimSuffix(parameter.String(), parameter.Child("name").String())
		broad := slices.ContainsFunc(slices.Collect(parameter.All("type_identifier")), func(name *syntax.Node) bool {
			return matchesAny(name.Text, "Exception RuntimeException Throwable Error Assertion*")
		})
		s.inspectHandler(n, n.Child("body"), caught, parameter.Child("name").String(), broad)
	case "finally_clause":
		s.inspectFinally(n)
	case "element_value_pair":
		if plain(n.Text) == "enabled=false" || n.Child("key").String() == "expected" {
			s.add(Skip, n)
		}
	case "method_declaration":
		if name := n.Child("name").String(); s.testFile && s.imported[name] {
			s.addAs(Mock, name, n)
		}
	case "method_invocation":
		switch name := n.Child("name").String(); {
		case name == "getStackTrace" && !n.Child("object").Is("identifier"):
			s.addAs(TestOnly, name, n)
		case matchesAny(name, "setAccessible trySetAccessible getMethod getDeclaredMethod defineClass") && len(n.Child("arguments").Parts()) > 0:
			s.addAs(Eval, name, n)
		case matchesAny(name, "openConnection openStream"):
			s.addAs(Socket, name, n)
		}
	}
}
