"""What the runtime relies on in a converted code object."""

import ast
import runpy
import sys
import traceback
from inspect import CO_GENERATOR
from types import FunctionType, SimpleNamespace

import graphlift
import pytest
from graphlift_transpiler import convert_code, function_source, is_converted
from graphlift_transpiler.scaffold import all_code

from transpiler import sweep


def load(tmp_path, source):
    path = tmp_path / "program.py"
    path.write_text(source)
    return runpy.run_path(str(path))["f"]


def blocks(function):
    code = convert_code(function.__code__, operators=None)
    return {each.co_qualname.rpartition(".")[2].strip("<>"): each for each in all_code(code)[1:]}


def test_free_variables_are_kept_even_if_only_an_annotation_uses_them():
    kind, z, a = int, 1, 2

    def f():
        value: kind = z + a
        return value

    assert convert_code(f.__code__, None).co_freevars == f.__code__.co_freevars


def test_blocks_are_marked_and_carry_the_functions_name():
    def f(x):
        if x and x > 1:
            return 1

    found = blocks(f)
    assert set(found) == {"body", "if_body", "expression"}
    assert all(is_converted(code) and code.co_name == "f" for code in found.values())
    assert not is_converted(f.__code__)


def test_converted_code_is_returned_as_it_is():
    code = convert_code((lambda: 1).__code__, None)
    assert convert_code(code, None) is code


def test_code_that_is_left_alone_is_not_marked():
    def f():
        async def waits():
            return lambda: 1

        class Holder:
            key = staticmethod(lambda: 1)

            def method(self):
                return lambda: 1

        return waits, Holder, lambda: (yield)

    waits, holder, generator = graphlift.convert(f)()
    assert not any(is_converted(each.__code__) for each in (waits, holder.key, generator))
    assert is_converted(holder.method.__code__) and is_converted(holder().method().__code__)


def test_a_block_keeps_its_temporaries_to_itself():
    def f(xs):
        total = previous = 0
        for x in xs:
            step = x - previous
            total, previous = total + step, x
        return total

    loop = blocks(f)["for_body"]
    assert (loop.co_freevars, set(loop.co_varnames)) == (("previous", "total"), {"x", "step"})


def test_tracebacks_point_at_the_users_line_and_columns():
    def f(x):
        for _ in range(2):
            if x == 0:
                return 1 + 1 / x

    def last_frame(function):
        with pytest.raises(ZeroDivisionError) as caught:
            function(0)
        frame = traceback.extract_tb(caught.tb)[-1]
        return frame.filename, frame.name, frame.lineno, frame.colno, frame.end_colno

    assert last_frame(graphlift.convert(f)) == last_frame(f)


def test_the_push_form_of_a_generator_hands_over_its_values():
    def make(start):
        def numbers():
            yield start
            yield from (2, 3)

        return numbers

    seen = []
    operators = SimpleNamespace(
        run=lambda body: body(), bound=lambda read: read(), yield_=seen.append, yield_from=seen.extend
    )
    converted_make = FunctionType(convert_code(make.__code__, operators), {})
    for numbers in make(1), converted_make(1):
        assert convert_code(numbers.__code__, operators).co_flags & CO_GENERATOR
        FunctionType(convert_code(numbers.__code__, operators, push=True), {}, closure=numbers.__closure__)()
    assert seen == [1, 2, 3] * 2


def test_the_source_of_converted_code_is_that_of_its_original():
    def f(x):
        return -x if x else x

    assert function_source(convert_code(f.__code__, None)) == function_source(f.__code__)


def test_a_long_elif_chain(tmp_path):
    branches = "".join(f"    elif x == {i}:\n        y = {i * 2}\n" for i in range(1, 500))
    f = load(tmp_path, f"def f(x):\n    if x == 0:\n        y = 0\n{branches}    return y\n")
    assert graphlift.convert(f)(499) == 998
    assert ast.parse(function_source(f.__code__))


def test_deep_nesting(tmp_path):
    nest = "".join(f"{' ' * depth}if x > {depth}:\n" for depth in range(1, 41))
    f = load(tmp_path, f"def f(x):\n{nest}{' ' * 41}return 'deep'\n return 'shallow'\n")
    assert [graphlift.convert(f)(x) for x in (41, 40)] == ["deep", "shallow"]


def test_work_grows_linearly_with_length(tmp_path_factory):
    def calls_to_convert(count):
        step = "    if x > {0}:\n        v{0} = x\n    else:\n        v{0} = 0\n    x = v{0}\n"
        source = "def f(x):\n" + "".join(map(step.format, range(count)))
        code, calls = load(tmp_path_factory.mktemp("length"), source).__code__, []
        sys.setprofile(lambda *event: calls.append(None))
        try:
            convert_code(code, None)
        finally:
            sys.setprofile(None)
        return len(calls)

    assert calls_to_convert(200) < 10.5 * calls_to_convert(20)


def test_a_sample_of_the_standard_library_and_keras_converts():
    sample = sorted(sweep.STANDARD_LIBRARY.glob("*.py"))[::12] + sweep.python_files(sweep.keras_directory())[::40]
    count, failures = sweep.sweep(sample)
    assert count > 300 and not failures


def test_a_module_may_have_its_own_super(tmp_path):
    f = load(tmp_path, "def super(): return 2\nclass C:\n    def f(self): return super().real\nf = C.f\n")
    assert graphlift.convert(f)(None) == 2
