"""Corners of the language that moving code into nested functions could disturb."""

import asyncio
import runpy
import sys
from contextlib import suppress

import graphlift
import pytest

CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def order_of_evaluation():
    log = []

    def note(value):
        log.append(value)
        return value

    table = {note(1): note(2), **note({3: 4})}
    table[note(5)] = note(6)
    table[note(1)] += note(7)
    return note(0) < note(8) < note(3) < note(9), {note(k): note(-k) for k in note([1])}, log


@case
def nested_targets_bind_from_left_to_right():
    items = [0, 0]
    (i, _), items[i], *(rest, last) = (1, 2), 3, 4, 5
    whole = (a, (b, a)) = 1, (2, 3)
    return items, rest, last, whole, a, b


@case
def a_field_is_formatted_before_the_next_is_evaluated():
    stack, width = [1, 2], 6
    return f"{stack} {stack.pop()} {stack!s:>{width}} {{}} {1.5:{'<'}{width}.{width // 3}f}"


@case
def walrus_in_lazy_places():
    total = 0
    sums = [total := total + x for x in range(4) if (last := x) != 2]
    pick = lambda v, d=(seen := 5): (w := v + d) and (w := w * 2) and w  # noqa: E731
    return sums, total, last, pick(1), seen, pick.__name__, pick.__qualname__, pick.__defaults__


@case
def comprehension_targets_stay_inside():
    x = "outer"
    pairs = [(x, y) for x, (y, *_) in [(1, iter("ab")), (0, "c")] if x]
    return x, pairs, [x for x in x for x in x * 2], [_ for _, _ in [(1, 2)]]


@case
def closures_and_generators_see_later_values():
    readers = [lambda: i for i in range(3)]
    lazy = [(i + j for j in range(2)) for i in range(2)]
    for k in range(3):
        if k == 0:
            first = (k for _ in "a")
    return [read() for read in readers], [list(each) for each in lazy], list(first)


@case
def a_swallowed_exception_leaves_the_earlier_value():
    seen = []
    for text in "1x2":
        with suppress(ValueError):
            number = int(text)
        seen.append(number)
    return seen


@case
def handlers_never_see_jumps():
    log = []
    for i in range(3):
        try:
            with suppress(BaseException):
                if i == 0:
                    continue
                if i == 1:
                    break
        except BaseException:
            log.append("caught")
        finally:
            log.append((i, sys.exception()))
    return log


@case
def the_exception_name_is_unbound_after_its_handler():
    error = None
    try:
        raise KeyError
    except KeyError as error:  # noqa: F841
        pass
    try:
        return error
    except UnboundLocalError:
        return "unbound"


@case
def a_closure_deletes_a_variable():
    x = 1

    def drop():
        nonlocal x
        del x

    drop()
    with suppress(UnboundLocalError):
        return x


@case
def break_in_a_loops_else_leaves_the_outer_loop():
    for i in range(3):
        while False:
            pass
        else:
            break
    return i


@case
def generators_receive_values_and_exceptions():
    def echo():
        try:
            while (got := (yield "ready") or (yield "again")) != "stop":
                for a, (b, _) in [(got, "xy")]:
                    yield a + b
        except KeyError:
            return (yield from [1])

    running = echo()
    return next(running), next(running), running.send("a"), running.throw(KeyError), list(running)


@case
def coroutines_and_asynchronous_generators():
    async def numbers():
        for i in range(3):
            yield i

    doubled = (i * 2 async for i in numbers() if i)

    async def collect():
        return [i async for i in doubled]

    return asyncio.run(collect())


@case
def class_bodies_private_names_and_super():
    size = 2

    class Base:
        def __init__(self):
            self.__secret = size

        def describe(self):
            __local = 1
            if self.__secret:
                _Base__local = 3  # noqa: F841
            return [__local, vars(self)]

    class Child(Base):
        if size > 1:
            doubled = [size * 2 for _ in range(size)]

            def describe(self):
                for _ in "a":
                    return super().describe(), __class__.__qualname__

    return Child().describe(), Child.doubled, Child.describe.__qualname__


@case
def frame_builtins_see_the_variables():
    a = 1
    for b in range(2):
        if b:
            c = 3  # noqa: F841
            return sorted(locals()), dir(), a and eval("a + b + c")


@case
def imports_and_definitions_in_blocks():
    if sys.version_info:
        import os.path
        from math import pi as ratio

        def helper():
            """Kept."""

    return os.path.__name__, ratio, helper.__qualname__, helper.__doc__


@case
def patterns_bind_before_the_guard_and_ignore_shadowed_builtins():
    len = isinstance = None
    match [1, [2, 3, 4]]:
        case [int(a), [b, *rest]] if a > 5:
            return "guarded"
        case [_, _]:
            return a, b, rest, len, isinstance


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_converted_function_does_the_same(function):
    assert graphlift.convert(function)() == function()


TYPE_PARAMETERS = """
def f[T: int](x: T):
    bound = str
    if x:
        type Pair[U] = tuple[T, U, bound]

        class Box[V: bound](list[V]):
            def first[W](self, default: W = None) -> V | W:
                return (self[0] if self else default), V, W

    bound = bytes
    return repr((Pair.__value__, Box([x]).first(), Box.first.__qualname__, Box.__type_params__[0].__bound__))
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters are new in Python 3.12")
def test_type_parameters(tmp_path):
    (tmp_path / "generic.py").write_text(TYPE_PARAMETERS)
    f = runpy.run_path(str(tmp_path / "generic.py"))["f"]
    assert graphlift.convert(f)(1) == f(1)
