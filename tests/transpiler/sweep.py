"""Convert every function in the standard library and in Keras, without importing any of it.

`make sweep` runs this. Give it files or directories to sweep those instead.
"""

import ast
import linecache
import sys
import sysconfig
import time
from importlib.util import find_spec
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE
from pathlib import Path

from graphlift_transpiler import convert_code, function_source, is_converted, outline
from graphlift_transpiler.conversion import PLACEHOLDER
from graphlift_transpiler.scaffold import all_code, is_class_body, nested_code, quietly

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
KEPT = (
    "co_name co_qualname co_filename co_firstlineno co_flags co_freevars "
    "co_argcount co_posonlyargcount co_kwonlyargcount"
).split()


def keras_directory():
    return Path(find_spec("keras").origin).parent


def python_files(root):
    if root.is_file():
        return [root]
    return sorted(path for path in root.rglob("*.py") if "site-packages" not in path.relative_to(root).parts)


def outermost_functions(code, names):
    """`names` tells functions from the code of type aliases and type parameters."""
    for inner in nested_code(code):
        if inner.co_name in names and not is_class_body(inner):
            yield inner
        else:
            yield from outermost_functions(inner, names)


def definitions(code):
    """The functions and classes in `code`. Blocks are left out: their qualified names end in `<role>`."""
    return {each.co_qualname for each in all_code(code) if not each.co_qualname.endswith(">")}


def check(code):
    converted = convert_code(code, operators=None)
    assert is_converted(converted) or code.co_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR)
    for attribute in KEPT:
        assert getattr(converted, attribute) == getattr(code, attribute), attribute
    assert definitions(code) <= definitions(converted), "qualified names"
    assert not any(PLACEHOLDER in each.co_consts for each in all_code(converted))
    with quietly():
        ast.parse(function_source(code))


def sweep(paths):
    """The number of functions in `paths`, and a line for each that failed to convert."""
    count, failures = 0, []
    for path in paths:
        try:
            with quietly():
                module = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
                names = {"<lambda>", *(entry.name for entry in outline(ast.parse(path.read_bytes())))}
        except SyntaxError:  # CPython's tests include files that are invalid on purpose.
            continue
        for code in outermost_functions(module, names):
            count += 1
            try:
                check(code)
            except Exception as error:
                failures.append(f"{path}:{code.co_firstlineno}: {code.co_qualname}: {error!r}")
        linecache.clearcache()
    return count, failures


def main():
    failed = False
    for root in [Path(argument) for argument in sys.argv[1:]] or [STANDARD_LIBRARY, keras_directory()]:
        start, paths = time.perf_counter(), python_files(root)
        count, failures = sweep(paths)
        seconds = time.perf_counter() - start
        summary = f"{root}: {len(paths)} files, {count} functions, {len(failures)} failures, {seconds:.0f} s"
        print(*failures, summary, sep="\n")
        failed = failed or bool(failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
