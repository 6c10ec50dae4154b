"""Runs pytest's or unittest's tests in forked copies of the runner, as plan.json asks.

With no edits in the plan it measures the lines that each test runs. With edits it
tries each by swapping the code of the live functions, which spares a start of the
runner for each. Both write lines of JSON to the file `results`.
"""

from __future__ import annotations

import gc
import json
import os
import resource
import signal
import sys
import time
import types
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable

HERE = os.path.dirname(os.path.abspath(__file__))
# Seconds of processor time for a test that may never end, and bytes that it may add.
TRACED_LIMIT, FIRST_LIMIT, MEMORY = 1.0, 0.15, 1 << 30
MAX_TESTS = 400
CPU_LIMIT, SURVIVED = 20, 0

# A test says whether it passed, or None if it was skipped.
Test = Callable[[], "bool | None"]


def report(**fields: object) -> None:
    with open(os.path.join(HERE, "results"), "a") as file:
        file.write(json.dumps(fields) + "\n")


def forked(work: Callable[[], int]) -> int:
    """Returns what work does, or -1 if it was killed."""
    child = os.fork()
    if child == 0:
        code = 1
        try:
            with open("/proc/self/statm") as file:
                limit = int(file.read().split()[0]) * resource.getpagesize() + MEMORY
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            code = work()
        finally:
            os._exit(code)
    status = os.waitpid(child, 0)[1]
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1


def allow(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, 10 * seconds + 5)


def cover(name: str, test: Test, root: str) -> int:
    lines: dict[str, set[int]] = {}
    began = time.process_time()

    def finish(outcome: str) -> None:
        sys.settrace(None)
        seen = {file: sorted(numbers) for file, numbers in lines.items()}
        report(test=name, outcome=outcome, seconds=time.process_time() - began, lines=seen)
        os._exit(0)

    def on_call(frame: types.FrameType, _event: str, _arg: object) -> Any:
        file = frame.f_code.co_filename
        if not file.startswith(root) and "-packages/" not in file or "/_pytest/" in file or "/pluggy/" in file:
            return None
        numbers = lines.setdefault(file, set())

        def on_line(frame: types.FrameType, event: str, _arg: object) -> Any:
            if event == "line":
                numbers.add(frame.f_lineno)
            return on_line

        return on_line

    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, lambda *_: finish("hung"))
    allow(TRACED_LIMIT)
    sys.settrace(on_call)
    finish({True: "passed", False: "failed", None: "skipped"}[test()])
    return 0


def code_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_in(constant)


class Module:
    """A file's text, and the live functions that were made from it."""

    def __init__(self, root: str, name: str) -> None:
        with open(os.path.join(root, name), "rb") as file:
            self.text = file.read()
        self.name = name
        tail = "/" + (name[len("src/") :] if name.startswith("src/") else name)
        self.functions = [
            found
            for found in gc.get_objects()
            if type(found) is types.FunctionType and os.path.abspath(found.__code__.co_filename).endswith(tail)
        ]

    def swap(self, edit: dict[str, Any]) -> None:
        new = edit["Text"].encode()
        text = self.text[: edit["Start"]] + new + self.text[edit["End"] :]
        added = new.count(b"\n") - self.text.count(b"\n", edit["Start"], edit["End"])
        module = compile(text, self.name, "exec", dont_inherit=True)
        codes = {(code.co_name, code.co_firstlineno): code for code in code_in(module)}
        for function in self.functions:
            line = function.__code__.co_firstlineno
            key = (function.__code__.co_name, line + added if line > edit["Line"] else line)
            if key in codes and key[0] != "<lambda>":
                function.__code__ = codes[key]


def screen(edit: dict[str, Any], module: Module, tests: dict[str, Test], order: list[dict[str, Any]]) -> int:
    """Returns SURVIVED, or 2 more than the place of the test that failed."""
    try:
        module.swap(edit)
    except SyntaxError:
        return 1
    except ValueError:  # it closes over other names, which only a real run can try
        return SURVIVED
    patience, code = FIRST_LIMIT, 1
    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, lambda *_: os._exit(code))
    # A loop inside the interpreter's own code runs no handler.
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT, CPU_LIMIT))
    for place, known in enumerate(order):
        limit = max(patience, 3 * known["seconds"]) if known["outcome"] != "hung" else patience
        code = min(place + 2, 255)
        allow(limit)
        if tests[known["test"]]() is False:
            return code
        # An edit that has mended some tests has earned more time.
        if known["outcome"] != "passed":
            patience = min(2 * patience, 20 * FIRST_LIMIT)
    return SURVIVED


def probe(tests: dict[str, Test]) -> None:
    with open(os.path.join(HERE, "plan.json")) as file:
        plan = json.load(file)
    root, deadline = plan["root"], time.monotonic() + plan["seconds"]
    if not plan["edits"]:
        # The tests that failed go first, and then their neighbours.
        def distance(name: str) -> int:
            return -max((len(os.path.commonprefix([name, failed])) for failed in plan["failed"] or []), default=0)

        for name in sorted(tests, key=distance)[:MAX_TESTS]:
            if time.monotonic() < deadline:
                forked(partial(cover, name, tests[name], root))
        return
    order = [known for known in plan["tests"] if known["test"] in tests]
    modules = {name: Module(root, name) for name in {edit["File"] for edit in plan["edits"]}}
    gc.freeze()
    for index, edit in enumerate(plan["edits"]):
        if time.monotonic() > deadline or not order:
            break
        code = forked(partial(screen, edit, modules[edit["File"]], tests, order))
        report(edit=index, survived=code == SURVIVED)
        if code == SURVIVED:
            break
        # The test that caught this edit is the likeliest to catch the next.
        if 2 <= code < 255 and order[code - 2]["outcome"] != "hung":
            order.insert(0, order.pop(code - 2))


def pytest_configure(config: Any) -> None:
    import pytest
    from _pytest.runner import runtestprotocol

    config.option.dist, config.option.tx = "no", []

    class Probe:
        @pytest.hookimpl(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> bool:
            def run(item: Any) -> bool | None:
                # Describing a failure takes far longer than finding it.
                item.repr_failure = item._repr_failure_py = lambda *_, **__: ""
                reports = runtestprotocol(item, log=False, nextitem=None)
                if any(found.failed for found in reports):
                    return False
                return None if any(found.skipped for found in reports) else True

            probe({item.nodeid: partial(run, item) for item in session.items})
            return True

    config.pluginmanager.register(Probe())


def patch_unittest() -> None:
    import unittest

    def flatten(test: Any) -> Iterator[Any]:
        if isinstance(test, unittest.TestSuite):
            for inner in test:
                yield from flatten(inner)
        else:
            yield test

    def run(case: Any) -> bool | None:
        result = unittest.TestResult()
        setattr(result, "_exc_info_to_string", lambda *_: "")  # noqa: B010
        unittest.TestSuite([case]).run(result)
        return None if result.skipped else result.wasSuccessful()

    def run_probed(_runner: Any, suite: Any) -> Any:
        probe({case.id(): partial(run, case) for case in flatten(suite)})
        return unittest.TestResult()

    setattr(unittest.TextTestRunner, "run", run_probed)  # noqa: B010
