"""Programs that keep their settings, caches and counters in Python objects."""

import collections
import functools
import random

import numpy as np
import tensorflow as tf

BEST = None


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def attempt(f, *args):
    try:
        return f(*args)
    except Exception as error:
        if type(error).__module__.startswith("graphlift"):
            raise
        return type(error).__name__, "" if isinstance(error, tf.errors.OpError) else str(error)


def case_python_random_in_a_tensor_loop(function):
    @function
    def walk(steps):
        position = random.gauss(0, 1)
        for _ in range(steps):
            position += random.choice([-1, 1]) * random.random()
        return position + random.random()

    random.seed(5)
    return [walk(steps) for steps in ints(3, 0, 2)], random.random()


def case_random_augmentations(function):
    rng = np.random.default_rng(1)
    augmentations = [tf.square, tf.negative, lambda x: x + 1]

    @function
    def augment(x):
        order = list(augmentations)
        random.shuffle(order)
        start = rng.integers(0, 3)
        return order[0](tf.gather(x, rng.permutation(4))[start : start + 2])

    random.seed(2)
    return [augment(floats(1, 2, 3, 4)) for _ in range(8)]


def case_numpy_preprocessing_of_an_argument(function):
    @function
    def standardised(batch, weights):
        batch = (batch - batch.mean(axis=0)) / np.maximum(batch.std(axis=0), 1e-6)
        if len(batch) > 2:
            batch = batch[:2]
        return tf.matmul(batch.astype(np.float32), weights), batch.shape

    rng = np.random.default_rng(0)
    return [standardised(rng.normal(size=(rows, 2)), tf.ones([2, 1])) for rows in (2, 3, 4, 5, 6, 2)]


def case_numpy_buffer_written_by_the_function(function):
    buffer, cursor = np.zeros(3, np.float32), [0]

    @function
    def remember(x):
        buffer[cursor[0] % 3] = x * 2
        cursor[0] += 1

    for x in floats(1, 2, 3, 4, 5):
        remember(x)
    return buffer, cursor


def case_numpy_function_on_a_tensor(function):
    @function
    def centred(x):
        middle = np.median(x)
        return x - middle if middle > 0 else x

    return [centred(x) for x in (floats(1, 5, 2), floats(-1, -5, -2))]


def case_properties_with_setters_and_caches(function):
    class Thermostat:
        __slots__ = "_target", "changes"

        def __init__(self):
            self._target, self.changes = 20.0, 0

        @property
        def target(self):
            return self._target

        @target.setter
        def target(self, value):
            if value != self._target:
                self.changes += 1
            self._target = min(value, 25.0)

    class Room:
        @functools.cached_property
        def thermostat(self):
            return Thermostat()

    room = Room()

    @function
    def adjust(wish):
        room.thermostat.target = wish
        return room.thermostat.target

    return [(adjust(wish), room.thermostat.changes) for wish in floats(20, 22, 30, 22, 22)]


def case_attribute_dict_configuration(function):
    class Config(dict):
        def __getattr__(self, name):
            try:
                return self[name]
            except KeyError:
                raise AttributeError(name) from None

    config = Config(power=2)

    @function
    def loss(x):
        return getattr(config, "weight", 1.0) * x**config.power

    results = [loss(floats(2))]
    config["power"] = 3
    results.append(loss(floats(2)))
    config["weight"] = 0.5
    return results + [loss(floats(2))]


def case_outside_list_as_an_operand(function):
    weights, extra = [1.0, 2.0], [0.0]

    @function
    def weighted(x):
        alias = weights
        return x * alias, tf.constant(alias + extra)

    results = [weighted(floats(1, 1))]
    for value in (5.0, 6.0, 7.0):
        weights[0] = value
        extra.append(value)
        results.append(weighted(floats(1, 1)))
    return results


def case_periodic_work_on_a_python_step(function):
    saved = []

    @function
    def step(x, number):
        if number % 3 == 0:
            saved.append((number, x))
            print(f"checkpoint {number:03d}")
        return x * 0.99**number

    return [step(tf.constant(2.0), number) for number in range(10)], saved


def case_memoised_helper(function):
    cache = {}

    def kernel(width):
        if width not in cache:
            cache[width] = tf.ones([width]) / width
        return cache[width]

    @function
    def mean(x):
        return tf.reduce_sum(x * kernel(x.shape[0]))

    return [mean(x) for x in (floats(1, 3), floats(2, 4), floats(1, 2, 3), floats(5, 5))], cache


def case_decorator_that_counts_calls(function):
    def counted(f):
        @functools.wraps(f)
        def wrapper(*args):
            wrapper.calls += 1
            return f(*args)

        wrapper.calls = 0
        return wrapper

    @counted
    def halve(x):
        return x / 2

    @function
    def shrink(x):
        while x > 1:
            x = halve(x)
        return x

    return [(shrink(x), halve.calls) for x in floats(9, 0.5, 3, 3)]


def case_counter_and_set_outside(function):
    counts, names = collections.Counter(), set()

    @function
    def tally(name, x):
        names.add(name)
        counts["positive" if x > 0 else "other"] += 1

    for name, x in zip("abab", floats(1, -1, 2, 3)):
        tally(name, x)
    return dict(counts), sorted(names)


def case_returned_containers_are_fresh(function):
    @function
    def describe(x):
        sizes = [1, 2]
        return {"sizes": sizes, "again": sizes, "zeros": np.zeros(2), "x": x}

    first = describe(floats(1))
    first["sizes"].append(3)
    first["zeros"][0] = 5
    return first, describe(floats(2))


def case_outside_iterator_runs_out(function):
    batches = iter([floats(1, 2), floats(3, 4), floats(5)])

    @function
    def step():
        return tf.reduce_sum(next(batches))

    return [attempt(step) for _ in range(4)]
