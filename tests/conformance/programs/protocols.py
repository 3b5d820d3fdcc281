"""Programs built from iterators, operator methods and nested containers."""

import collections
import dataclasses
import math

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def attempt(f, *args):
    try:
        return f(*args)
    except (ArithmeticError, LookupError, ValueError, StopIteration, TypeError) as error:
        return type(error).__name__


def case_generators_in_a_pipeline(function):
    def fibonacci():
        a, b = 0, 1
        while True:
            yield a
            a, b = b, a + b

    def below(numbers, limit):
        for number in numbers:
            if number >= limit:
                return
            yield number

    @function
    def even_sum(limit):
        return sum(n for n in below(fibonacci(), limit) if n % 2 == 0)

    return [even_sum(limit) for limit in ints(100, 0, 4000)]


def case_iterator_class_of_the_users_own(function):
    class Countdown:
        def __init__(self, start):
            self.left = start

        def __iter__(self):
            return self

        def __next__(self):
            if self.left <= 0:
                raise StopIteration
            self.left -= 1
            return self.left

    @function
    def total(n):
        return sum(k * k for k in Countdown(n))

    return [total(n) for n in ints(4, 0)]


def case_explicit_iterator_over_a_tensor(function):
    @function
    def differences(xs):
        items = iter(xs)
        previous, out = next(items), []
        for item in items:
            out.append(item - previous)
            previous = item
        return out

    return differences(floats(1, 4, 9, 16))


def case_dual_numbers_with_operator_methods(function):
    @dataclasses.dataclass
    class Dual:
        value: object
        slope: object

        def __mul__(self, other):
            return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

        def __abs__(self):
            return self if self.value >= 0 else Dual(-self.value, -self.slope)

    @function
    def power(x, n):
        base = result = abs(Dual(x, tf.ones_like(x)))
        for _ in range(n - 1):
            result = result * base
        return result

    return [power(x, tf.constant(3)) for x in floats(2, -2)]


def case_state_machine_over_strings(function):
    @function
    def final_state(events):
        state, changes = "idle", 0
        for event in events:
            if state == "idle" and event > 0:
                state = "running"
            elif state == "running" and event == 0:
                state = "idle"
            elif event < 0:
                state = "failed"
                break
            else:
                continue
            changes += 1
        return state, changes

    return [final_state(events) for events in (ints(1, 1, 0, 1), ints(0, 0, 0, 0), ints(1, -1, 0, 0))]


def case_dispatch_table_of_functions(function):
    steps = {0: tf.square, 1: tf.negative, 2: lambda x: x + 1}

    @function
    def run(program, x):
        for code in program:
            x = steps[int(code)](x)
        return x

    return [attempt(run, program, tf.constant(3.0)) for program in (ints(0, 1, 2), ints(2, 2, 0), ints(2, 7, 0))]


def case_bounded_recursion_with_tensor_conditions(function):
    def search(xs, low, high, target):
        if high - low == 1:
            return low
        middle = (low + high) // 2
        if xs[middle] <= target:
            return search(xs, middle, high, target)
        return search(xs, low, middle, target)

    @function
    def bucket(xs, target):
        return search(xs, 0, len(xs), target)

    return [bucket(floats(0, 1, 2, 4, 8), target) for target in floats(0.5, 4, 99)]


def case_python_errors_of_staged_numbers(function):
    @function
    def statistics(xs):
        kept = [float(x) for x in xs if x > -5]
        mean = sum(kept) / len(kept)
        return mean, math.sqrt(mean), math.floor(mean), round(mean, 2)

    return [attempt(statistics, xs) for xs in (floats(1, 2.555), floats(-9, -9), floats(-1, -2))]


def case_unpacking_rows_and_stars(function):
    @function
    def areas(boxes):
        total = 0.0
        for x0, y0, x1, y1 in boxes:
            total += (x1 - x0) * (y1 - y0)
        first, *rest = boxes
        return total, first, len(rest), tf.add_n([*rest])

    return areas(tf.constant([[0.0, 0, 2, 2], [1, 1, 2, 4], [0, 0, 1, 1]]))


def case_transposing_a_list_of_pairs(function):
    @function
    def columns(xs):
        pairs = [(x, x * x) for x in xs]
        plain, squared = zip(*pairs)
        return tf.stack(plain), tf.stack(squared)

    return columns(floats(1, 2, 3))


def case_list_of_dicts_and_dict_of_lists(function):
    @function
    def simulate(x, steps):
        log, series = [], collections.defaultdict(list)
        for step in range(steps):
            x = x * 0.5 + 1
            log.append({"step": step, "x": x, "note": "even" if step % 2 == 0 else None})
            series["x"].append(x)
        return log, dict(series)

    return [simulate(tf.constant(8.0), steps) for steps in ints(3, 1)]


def case_nested_lists_of_different_lengths(function):
    @function
    def triangle(n):
        return [[i * j for j in range(i + 1)] for i in range(n)]

    return [triangle(n) for n in ints(4, 0)]


def case_batches_flushed_when_full(function):
    @function
    def batch_sums(xs, size):
        sums, batch = [], []
        for x in xs:
            batch.append(x)
            if len(batch) == size:
                sums.append(tf.add_n(batch))
                batch = []
        return sums, batch

    return [batch_sums(floats(1, 2, 3, 4, 5), size) for size in ints(2, 9)]


def hazard_list_aliased_on_one_path_then_changed(function):
    @function
    def grow(x):
        original = [x]
        chosen = original if x > 0 else [x, x]
        chosen.append(x + 1)
        return original, chosen

    return [grow(x) for x in floats(1, -1)]


def case_one_of_two_objects_is_updated(function):
    @function
    def split(xs):
        small, large = [], []
        for x in xs:
            (large if x > 2 else small).append(x)
        return small, large

    return [split(xs) for xs in (floats(1, 5, 2, 7), floats(9, 9, 9, 9))]


def case_membership_in_a_grown_list(function):
    @function
    def distinct(xs):
        seen = []
        for x in xs:
            if x not in seen:
                seen.append(x)
        return seen, seen.index(xs[-1]), seen.count(xs[0])

    return distinct(ints(3, 1, 3, 2, 1))


def case_shape_of_a_growing_tensor(function):
    @function
    def pad_to_multiple(x, multiple):
        while x.shape[0] % multiple:
            x = tf.concat([x, tf.zeros([1, x.shape[1]])], 0)
        rows, columns = x.shape
        return tf.reshape(x, [rows // multiple, -1]), rows * columns

    return [pad_to_multiple(tf.ones([5, 2]), multiple) for multiple in ints(4, 5)]


def case_stack_of_nothing(function):
    @function
    def indices_above(xs, limit):
        return tf.stack([i for i, x in enumerate(xs) if x > limit])

    return [indices_above(floats(1, 5, 9), limit) for limit in floats(2, 10)]
