"""Puts pytest's and unittest's tests in the order that plan.json asks for."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, Callable, TypeVar

HERE = os.path.dirname(os.path.abspath(__file__))
Test = TypeVar("Test")


def arrange(tests: list[Test], id_of: Callable[[Test], str], separator: str) -> list[Test]:
    with open(os.path.join(HERE, "plan.json")) as file:
        plan = json.load(file)

    def shuffled(test: Test) -> list[bytes]:
        # Sorting by a hash of each level keeps a file's or a class's tests together.
        parts = id_of(test).split(separator)
        return [hashlib.sha256(f"{plan['seed']} {part}".encode()).digest() for part in parts]

    if plan["only"] is not None:
        tests = [test for test in tests if id_of(test) in plan["only"]]
    if plan["reverse"]:
        tests = tests[::-1]
    elif plan["seed"]:
        tests = sorted(tests, key=shuffled)
    with open(os.path.join(HERE, "ran"), "a") as file:
        file.writelines(id_of(test) + "\n" for test in tests)
    return tests


def pytest_collection_finish(session: Any) -> None:
    session.items[:] = arrange(session.items, lambda item: str(item.nodeid), "::")


def patch_unittest() -> None:
    import unittest

    run = unittest.TextTestRunner.run

    def flatten(test: Any) -> Iterator[Any]:
        if isinstance(test, unittest.TestSuite):
            for inner in test:
                yield from flatten(inner)
        else:
            yield test

    def run_arranged(self: Any, test: Any) -> Any:
        # A runner that a test starts belongs to that test.
        setattr(unittest.TextTestRunner, "run", run)  # noqa: B010
        if "_pytest" not in sys.modules:
            cases: list[Any] = arrange(list(flatten(test)), lambda case: str(case.id()), ".")
            test = unittest.TestSuite(cases)
        return run(self, test)

    setattr(unittest.TextTestRunner, "run", run_arranged)  # noqa: B010
