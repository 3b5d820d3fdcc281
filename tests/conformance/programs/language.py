"""Corners of the language, where a converter or a cache could quietly change the meaning."""

import abc
import argparse
import copy
import dataclasses
import enum
import functools
import itertools
import operator
import sys
import types
import typing
import weakref

import numpy as np
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def case_returned_closure_has_its_own_state(function):
    @function
    def make_accumulator(start):
        total = start * 2

        def add(amount):
            nonlocal total
            total += amount
            return total

        return add

    first, second = make_accumulator(floats(1)), make_accumulator(floats(10))
    return [first(1.0), first(1.0), second(1.0)]


def case_lambda_chosen_in_a_tensor_branch(function):
    @function
    def apply(x):
        if x > 0:
            scale = x * 2
            transform = lambda v: v * scale  # noqa: E731
        else:
            transform = functools.partial(operator.add, x)
        return transform(10.0)

    return [apply(x) for x in floats(1, -1)]


def case_late_binding_in_a_comprehension(function):
    @function
    def apply(x):
        late = [lambda v: v * k for k in range(3)]
        early = [lambda v, k=k: v * k for k in range(3)]
        return [f(x) for f in late + early]

    return apply(tf.constant(2.0))


def case_sequences_compared_by_their_items(function):
    def evens(xs):
        return [x for x in xs if x % 2 == 0]

    @function
    def compare(xs):
        return evens(xs) == [], evens(xs) != [2, 4], (xs[0], int(xs[1])) == (2, 4), xs.shape == (3,)

    return [compare(xs) for xs in (ints(2, 4, 5), ints(1, 3, 5))]


def case_import_inside_the_function(function):
    module = sys.modules["settings_for_test"] = types.ModuleType("settings_for_test")

    @function
    def scaled(x):
        from settings_for_test import SCALE

        return x * SCALE

    results = []
    for module.SCALE in (1.0, 2.0, 3.0):
        results.append(scaled(floats(1)))
    del sys.modules["settings_for_test"]
    return results


def case_namespace_read_through_vars_and_a_weak_reference(function):
    options = argparse.Namespace(rate=1.0, steps=0)
    reference = weakref.ref(options)

    @function
    def step(x):
        vars(options)["steps"] += 1
        return x * reference().rate

    results = []
    for options.rate in (1.0, 2.0, 3.0, 4.0):
        results.append(step(floats(1)))
    return results, options.steps


def case_objects_in_a_set(function):
    class Penalty:
        weight = 1.0

    penalties = {Penalty()}

    @function
    def loss(x):
        return sum(penalty.weight * x for penalty in penalties)

    before = loss(floats(1))
    next(iter(penalties)).weight = 5.0
    return before, loss(floats(1))


def case_single_dispatch_and_cached_functions(function):
    @functools.singledispatch
    def size(value):
        return 1

    @size.register
    def _(value: tf.Tensor):
        return value if value > 0 else -value

    @functools.lru_cache
    def table(n):
        return np.arange(n, dtype=np.float32)

    @function
    def measure(x):
        return size(x) + size("text") + table(3)

    return [measure(x) for x in floats(2, -3)]


def case_enum_chosen_by_a_tensor(function):
    class Phase(enum.Enum):
        WARM = 1
        DECAY = 2

    @function
    def phase_of(step):
        phase = Phase.WARM if step < 10 else Phase.DECAY
        match phase:
            case Phase.WARM:
                rate = 0.1
            case Phase.DECAY:
                rate = 0.01
        return phase.name, phase is Phase.WARM, rate * phase.value

    return [phase_of(step) for step in ints(1, 20)]


def case_typed_records_with_validation(function):
    class Point(typing.NamedTuple):
        x: tf.Tensor
        y: float = 0.0

        def norm(self):
            return abs(self.x) + abs(self.y)

    @dataclasses.dataclass(slots=True)
    class Ball:
        centre: Point
        hits: list = dataclasses.field(default_factory=list)

        def __post_init__(self):
            if self.centre.norm() > 5:
                self.centre = Point(tf.constant(5.0))

    @function
    def bounce(x):
        ball = Ball(Point(x))
        twin = copy.deepcopy(ball)
        while ball.centre.x > 1:
            ball.hits.append(ball.centre.x)
            ball.centre = ball.centre._replace(x=ball.centre.x / 2)
        return dataclasses.asdict(ball), twin

    return [bounce(x) for x in floats(3, 50, 0)]


def case_abstract_base_and_class_level_counter(function):
    class Schedule(abc.ABC):
        made = 0

        def __init__(self):
            type(self).made += 1

        @abc.abstractmethod
        def __call__(self, step): ...

    class Warmup(Schedule):
        def __call__(self, step):
            return step / 10 if step < 10 else 1.0

    @function
    def rate(step):
        return Warmup()(step)

    return [rate(step) for step in floats(1, 20, 5, 6)], Warmup.made, Schedule.made


def case_del_and_conditional_names(function):
    @function
    def lookup(x):
        value = x
        if x > 0:
            del value
        try:
            return value
        except NameError:
            return "gone"

    return [lookup(x) for x in floats(1, -1)]


def case_itertools_over_tensors(function):
    @function
    def combine(xs):
        pairs = [a * b for a, b in itertools.combinations(xs, 2)]
        steps = [b - a for a, b in itertools.pairwise(xs)]
        return pairs, steps, list(itertools.accumulate(xs)), sum(itertools.chain(xs, [1.0]))

    return combine(floats(1, 2, 4))


def case_generator_driven_by_hand(function):
    def averager():
        total, count, mean = 0.0, 0, None
        while True:
            total += yield mean
            count += 1
            mean = total / count

    @function
    def running_means(a, b):
        means = averager()
        next(means)
        return means.send(a), means.send(b)

    return running_means(*floats(1, 4))


def case_generator_left_and_resumed(function):
    @function
    def split(xs):
        items = (x * 2 for x in [xs[0], xs[1], xs[2]])
        for first in items:
            break
        return first, list(items)

    return split(floats(1, 2, 3))


def case_text_built_from_tensors(function):
    @function
    def report(scores):
        lines = [f"{i}: {score:.1f}" for i, score in enumerate(scores) if score > 0]
        verdict = "good" if len(lines) > 1 else "poor"
        return ", ".join(lines) + " -> " + verdict.upper(), str(len(lines)).zfill(3), f"{scores}"

    return [report(scores) for scores in (floats(1, -2, 3.25), floats(-1, -1, -1))]


def case_list_repeated_by_a_tensor_count(function):
    @function
    def padded(xs, width):
        items = list(xs)
        items += [0] * (int(width) - len(items))
        items.insert(0, -1)
        items.reverse()
        return tf.stack(items)

    return [padded(ints(1, 2), width) for width in ints(4, 1)]


def case_python_integers_that_keep_changing_stay_exact(function):
    @function
    def describe(x, n):
        return x * (n % 7), n**20, n / 3, "odd" if n % 2 else "even", [0] * (n % 3), isinstance(n, int)

    return [[str(part) for part in describe(tf.constant(1.0), n)] for n in range(10, 22)]


def case_many_shapes_with_python_logic_on_them(function):
    @function
    def pooled(x):
        rows, width = x.shape
        assert width == 2, f"width {width}"
        parts = [tf.reduce_sum(x[i : i + 2]) for i in range(0, rows, 2)]
        return tf.stack(parts) / np.sqrt(rows), f"{x.shape}", x.shape.as_list(), tf.zeros(x.shape[:1])

    return [pooled(tf.ones([rows, 2])) for rows in range(1, 9)]


def case_many_shapes_where_a_size_must_be_static(function):
    @function
    def interleaved(x):
        return {len(x): tf.add_n(tf.unstack(x))}

    return [interleaved(tf.ones([rows, 2])) for rows in range(1, 8)]


def case_numpy_argument_changed_in_place(function):
    @function
    def decay(weights, x):
        result = x * weights
        weights *= 0.5
        return result

    weights = np.ones(2, np.float32)
    return [decay(weights, floats(1, 2)) for _ in range(3)], weights


def case_python_loop_with_a_changing_bound(function):
    @function
    def power(x, n):
        result, k = 1.0, 0
        while k < n:
            result *= x
            k += 1
        return result, [i for i in range(n)]

    return [power(tf.constant(2.0), n) for n in (0, 1, 2, 3, 4, 0, 9)]
