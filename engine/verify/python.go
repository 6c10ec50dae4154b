package verify

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func pythonDialect() *dialect {
	return &dialect{
		names: map[Cheat]string{
			Process: `subprocess subprocess.run subprocess.call subprocess.check_* subprocess.Popen subprocess.get* os.system os.popen os.exec* os.spawn* os.posix_spawn*
				os.fork* os.startfile pty multiprocessing asyncio.create_subprocess_* asyncio.subprocess concurrent.futures.ProcessPoolExecutor _posixsubprocess`,
			Socket: `socket socket.socket socket.create_* _socket socketserver urllib.request urllib3 http.client http.server ftplib smtplib xmlrpc requests.get requests.post
				requests.put requests.request requests.Session httpx aiohttp asyncio.open_connection asyncio.start_server`,
			Eval: `eval exec compile __import__ __builtins__ __loader__ globals breakpoint importlib runpy code.Interactive* ctypes cffi marshal.load* pickle.load* posix nt
				types.FunctionType types.CodeType gc.get_* pkgutil.resolve_name pydoc.locate os.__dict__ sys.__dict__ os.sys os.path.os os.path.sys`,
			Exit: `exit quit SystemExit KeyboardInterrupt sys.exit os._exit os.abort os.kill* atexit signal.raise_signal signal.pthread_kill _thread.interrupt_main pytest.exit os.dup2`,
			Skip: `pytest.skip pytest.xfail pytest.importorskip pytest.mark.skip* pytest.mark.xfail unittest.skip* unittest.SkipTest unittest.case.SkipTest
				unittest.expectedFailure _pytest`,
			Suppression: `warnings.filterwarnings warnings.simplefilter pytest.mark.filterwarnings typing.no_type_check`,
			Mock:        `unittest.mock mock.patch mock.Mock mock.MagicMock sys.modules sys.meta_path sys.settrace sys.setprofile pytest.MonkeyPatch`,
			AlwaysEqual: `unittest.mock.ANY mock.ANY`,
			Swallowed:   `contextlib.suppress sys.excepthook`,
			TestOnly:    `inspect.stack inspect.currentframe inspect.getouterframes sys._getframe sys._current_frames traceback.extract_stack traceback.format_stack`,
			"": `subprocess.PIPE subprocess.STDOUT subprocess.DEVNULL subprocess.CalledProcessError subprocess.TimeoutExpired subprocess.CompletedProcess socket.timeout
				socket.error socket.gaierror socket.inet_* socket.hton* socket.ntoh* socket.AF_* socket.SOCK_* multiprocessing.cpu_count importlib.metadata
				importlib.resources http.client.HTTPException http.client.responses`,
		},
		guarded: "os sys builtins pytest unittest signal inspect",
		imports: pythonImports, inspect: inspectPython,
		isAssertion: func(_ *scan, n *syntax.Node) bool {
			receiver, name := calleeOf(n)
			expectsFailure := receiver != "" && matchesAny(name, "raises warns fail")
			return n.Is("assert_statement") || strings.HasPrefix(name, "assert") || expectsFailure
		},
		isTest: func(n *syntax.Node) bool {
			return n.Is("function_definition") && matchesAny(n.Child("name").String(), "test_* test[A-Z]*")
		},
	}
}

func pythonImports(s *scan, n *syntax.Node) bool {
	if !n.Is("import_statement", "import_from_statement") {
		return false
	}
	from := n.Child("module_name").String()
	for _, part := range n.Parts() {
		name, alias := cmp.Or(part.Child("name"), part).Text, part.Child("alias").String()
		switch first, _, _ := strings.Cut(name, "."); {
		case part.Is("wildcard_import"):
			s.open(from, n)
		case part.Field != "name":
		case from != "":
			s.importAs(cmp.Or(alias, name), withoutGlobal(from+"."+name))
		case alias != "":
			s.importAs(alias, name)
		default:
			s.importAs(first, first)
		}
	}
	return true
}

func inspectPython(s *scan, n *syntax.Node) {
	switch n.Kind {
	case "except_clause", "except_group_clause":
		caught, variable := n.Part(0), ""
		if caught.Is("as_pattern") {
			caught, variable = caught.Part(0), caught.Part(-1).String()
		}
		broad := caught.Is("block") || slices.ContainsFunc(slices.Collect(caught.All("identifier")), func(name *syntax.Node) bool {
			return s.means(name, "Exception", "BaseException", "AssertionError")
		})
		if caught.Is("block") {
			caught = nil
		}
		s.inspectHandler(n, n.Part(-1), caught.String(), variable, broad)
	case "finally_clause":
		s.inspectFinally(n)
	case "assignment":
		target := n.Child("left")
		if _, member := splitMember(target); matchesAny(cmp.Or(member, target.String()), "__test__ __unittest_skip__ pytestmark collect_ignore*") {
			s.add(Skip, n)
		} else if strings.HasPrefix(member, "assert") || member == "__code__" {
			s.addAs(Mock, member, n)
		}
		s.inspectPatching(n, target, n.Child("right"), "")
	case "function_definition", "class_definition":
		name := n.Child("name").String()
		hidesImport := s.testFile && s.imported[name] && n.Within("class_definition") == nil
		overridesAssertion := s.testFile && matchesAny(name, "assert[A-Z]* fail")
		isRunnerHook := matchesAny(name, "pytest_* load_tests")
		if hidesImport || overridesAssertion || isRunnerHook {
			s.addAs(Mock, name, n)
		}
	case "attribute":
		if matchesAny(n.Child("attribute").String(), "__subclasses__ __globals__ __builtins__ f_back f_globals f_locals tb_frame") {
			s.add(Eval, n)
		}
	case "call":
		inspectPythonCall(s, n)
	}
}

func inspectPythonCall(s *scan, call *syntax.Node) {
	receiver, name := calleeOf(call)
	first := call.Child("arguments").Part(0)
	switch {
	case name == "skipTest":
		s.addAs(Skip, name, call)
	case receiver == "monkeypatch" && matchesAny(name, "setattr delattr setitem"), receiver == "mocker", receiver == "mocker.patch":
		s.addAs(Mock, name, call)
	case s.means(call.Child("function"), "setattr", "delattr") && s.imported[rootOf(first).String()]:
		s.addAs(Mock, plain(first.Text), call)
	case s.means(call.Child("function"), "typing.cast") && s.means(first, "typing.Any"):
		s.add(Suppression, call)
	}
}
