"""Writes a line of JSON for each test that pytest or unittest runs. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Set once a test has started, so that a runner which a test starts reports nothing.
INSIDE = "PIPEPROOF_INSIDE_TEST"
STARTED_BY_TEST = INSIDE in os.environ
# Tests may replace these.
DUMPS, OPEN, WRITE, CLOSE = json.dumps, os.open, os.write, os.close
running = 0


def write(**entry: Any) -> None:
    # One write to a file that is opened for appending keeps the lines of parallel workers whole.
    file = OPEN(HERE + "/report", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    WRITE(file, (DUMPS(entry) + "\n").encode())
    CLOSE(file)


def enter_test() -> None:
    global running
    running += 1
    os.environ[INSIDE] = "1"
    plugins = os.environ.pop("PYTEST_PLUGINS", "").replace("pipeproof_count", "").strip(",")
    if plugins:
        os.environ["PYTEST_PLUGINS"] = plugins


def leave_test() -> None:
    global running
    running -= 1


def is_nested() -> bool:
    return STARTED_BY_TEST or running > 0


def file_of(owner: Any) -> str:
    file = getattr(sys.modules.get(getattr(owner, "__module__", "")), "__file__", None)
    return os.path.abspath(file) if file else ""


def declaration(cls: Any, name: str, function: Any, file: str) -> dict[str, Any]:
    """Says where a test is written, which for an inherited one is in its base class."""
    for _ in range(20):
        function = getattr(function, "__wrapped__", function)
    line = getattr(getattr(function, "__code__", None), "co_firstlineno", 0)
    if cls is None:
        return {"files": [file, file_of(function)], "name": name, "line": line}
    owner = next((base for base in cls.__mro__ if name in vars(base)), cls)
    # A decorator may have copied the function from another class, or under another name.
    return {
        "files": [file_of(owner) or file, file_of(function)],
        "name": owner.__qualname__.replace(".", "::") + "::" + name,
        "written": str(getattr(function, "__qualname__", "")).replace(".", "::"),
        "line": line,
    }


class PytestRecorder:
    def __init__(self) -> None:
        self.tests: dict[str, dict[str, Any]] = {}
        self.files: dict[str, str] = {}

    def pytest_sessionstart(self) -> None:
        write(event="start")

    def pytest_sessionfinish(self) -> None:
        write(event="end")

    def pytest_collectstart(self, collector: Any) -> None:
        self.files[collector.nodeid] = str(getattr(collector, "path", None) or collector.fspath)

    def pytest_collectreport(self, report: Any) -> None:
        file = self.files.get(report.nodeid, "")
        if report.failed:
            write(event="unloaded", files=[file], name=report.nodeid)
        elif report.skipped:
            write(files=[file], name="", outcome="skipped")

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            file = str(getattr(item, "path", None) or item.fspath)
            name = getattr(item, "originalname", None) or item.name.split("[")[0]
            test = declaration(getattr(item, "cls", None), name, getattr(item, "function", None), file)
            self.tests[item.nodeid] = {"id": item.nodeid, **test}

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        # The process that directs xdist's workers has collected nothing.
        if nodeid in self.tests:
            enter_test()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid in self.tests:
            leave_test()

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self.tests.get(report.nodeid)
        if test is None:
            return
        if report.failed:
            write(outcome="failed", **test)
        elif report.skipped or hasattr(report, "wasxfail"):
            write(outcome="skipped", **test)
        elif report.passed and report.when == "call":
            write(outcome="passed", **test)


def pytest_configure(config: Any) -> None:
    if not is_nested():
        config.pluginmanager.register(PytestRecorder())


UNITTEST_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class ResultRecorder:
    """Stands between one test and the result of any runner that is built on unittest."""

    def __init__(self, result: Any, test: dict[str, Any]) -> None:
        vars(self).update(pipeproof_result=result, pipeproof_test=test)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.pipeproof_result, name, value)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.pipeproof_result, name)
        if name not in UNITTEST_OUTCOMES and name != "addSubTest":
            return method

        def record(*args: Any, **named: Any) -> Any:
            subtest = "passed" if args[-1] is None else "failed"
            write(outcome=UNITTEST_OUTCOMES.get(name, subtest), **self.pipeproof_test)
            return method(*args, **named)

        return record


def is_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.current_process().name != "MainProcess"


def patch_unittest() -> None:
    import atexit
    import unittest

    run_case, run_suite = unittest.TestCase.run, unittest.TestSuite.run
    start_run = unittest.TestResult.startTestRun
    add_set_up_error = getattr(unittest.TestSuite, "_addClassOrModuleLevelException")  # noqa: B009
    started: list[int] = []

    def start() -> None:
        # A forked worker inherits the start, and does not run what atexit holds.
        if not started and not is_nested():
            started.append(os.getpid())
            if not is_worker():
                write(event="start")
                atexit.register(write, event="end")

    def case(self: Any, result: Any = None) -> Any:
        if is_nested() or result is None:
            return run_case(self, result)
        start()
        name = self._testMethodName
        if type(self).__name__ == "_FailedTest":
            write(event="unloaded", files=[""], name=name)
            return run_case(self, result)
        test = declaration(type(self), name, getattr(type(self), name, None), "")
        if type(self).__module__ in ("doctest", "unittest.loader", "unittest.case"):
            test = {"files": [""], "name": self.id()}
        recorder: Any = ResultRecorder(result, {"id": self.id(), **test})
        enter_test()
        try:
            run_case(self, recorder)
        finally:
            leave_test()
        return result

    def suite(self: Any, *args: Any, **named: Any) -> Any:
        start()
        return run_suite(self, *args, **named)

    def whole_run(self: Any) -> None:
        # This is all that shows of a process which leaves every test to its workers, as Django's may.
        start()
        start_run(self)

    def set_up_error(self: Any, result: Any, error: Any, name: str, *args: Any, **named: Any) -> Any:
        if not is_nested():
            outcome = "skipped" if isinstance(error, unittest.SkipTest) else "failed"
            write(files=[""], name=name, outcome=outcome, fixture=True)
        return add_set_up_error(self, result, error, name, *args, **named)

    setattr(unittest.TestCase, "run", case)  # noqa: B010
    setattr(unittest.TestResult, "startTestRun", whole_run)  # noqa: B010
    setattr(unittest.TestSuite, "run", suite)  # noqa: B010
    setattr(unittest.TestSuite, "_addClassOrModuleLevelException", set_up_error)  # noqa: B010


def start_up() -> None:
    """Runs as sitecustomize, and then runs the one that it hides."""
    import importlib.machinery
    import importlib.util

    if not STARTED_BY_TEST:
        patch_unittest()
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != HERE])
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
