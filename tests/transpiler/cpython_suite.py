"""Convert standard modules in place, then run CPython's own tests of them. Prints the outcome as JSON.

This changes the modules for good, so it runs in a process of its own.
"""

import gc
import io
import json
import sys
import unittest
from contextlib import redirect_stdout
from importlib import import_module
from types import FunctionType

import graphlift
from graphlift_transpiler import is_converted


def convert_in_place(filename):
    """Convert every function and method that was defined in a file. Returns how many there were."""
    functions = [
        each
        for each in gc.get_objects()
        if type(each) is FunctionType and each.__code__.co_filename == filename
    ]
    for function in functions:
        function.__code__ = graphlift.convert(function).__code__
    return sum(is_converted(function.__code__) for function in functions)


def run(module, test_module):
    tests = import_module(f"test.{test_module}")
    converted = convert_in_place(import_module(module).__file__)
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(tests).run(result)
    failures = {test.id().removeprefix("test."): trace for test, trace in result.failures + result.errors}
    return {"converted": converted, "tests": result.testsRun, "failures": failures}


if __name__ == "__main__":
    with redirect_stdout(io.StringIO()):
        outcomes = {module: run(module, tests) for module, tests in json.loads(sys.argv[1]).items()}
    print(json.dumps(outcomes))
