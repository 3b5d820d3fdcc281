"""Convert standard modules in place, then run CPython's own tests of them. Prints the outcome as JSON.

This changes the modules for good, so it runs in a process of its own.
"""

import gc
import io
import json
import sys
import unittest
from collections import defaultdict
from contextlib import redirect_stdout
from importlib import import_module
from types import FunctionType

import graphlift
from graphlift_transpiler import is_converted


def functions_by_file():
    found = defaultdict(list)
    for each in gc.get_objects():
        if type(each) is FunctionType:
            found[each.__code__.co_filename].append(each)
    return found


def run(functions, tests):
    for function in functions:
        function.__code__ = graphlift.convert(function).__code__
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(tests).run(result)
    return {
        "converted": sum(is_converted(function.__code__) for function in functions),
        "tests": result.testsRun,
        "failures": {test.id(): trace for test, trace in result.failures + result.errors},
    }


def main(suites):
    modules = {import_module(name): import_module(f"test.{tests}") for name, tests in suites.items()}
    functions = functions_by_file()
    import_module("graphlift.operators")
    gc.freeze()  # These tests often collect garbage, which is slow over TensorFlow's many objects.
    with redirect_stdout(io.StringIO()):
        outcomes = {each.__name__: run(functions[each.__file__], tests) for each, tests in modules.items()}
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
