"""Compiled parts of graphs that cannot be compiled whole."""

import graphlift
import numpy as np
import tensorflow as tf
from graphlift.execution.executable import compile_at_once

TABLE = np.arange(12, dtype="float32").reshape(4, 3) / 12


def core(x):
    for _ in range(5):
        x = tf.tanh(x * 1.5 + 0.1)
    return x


def test_between_string_operations(check):
    def function(text):
        rows = core(tf.gather(TABLE, tf.strings.to_number(text, tf.int32)))
        return tf.strings.as_string(tf.argmax(rows, 1)), rows[rows > 0.8]

    executable = check(function, [[["0", "3"]], [["2", "2"]]], bad=[[["1", "4"]]], tier="hybrid")
    assert executable.report().blocking_op == "StringToNumber"
    assert executable.report().blocking_line[0] == __file__


def test_a_loop_and_its_gradient_are_islands(check, compiles):
    def function(text, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in range(tf.strings.length(text)):
                y = core(y) * x
        return y, tape.gradient(y, x)

    check(function, [["abc", TABLE], ["a", TABLE]], bad=[["a" * 40, TABLE]], tier="hybrid")
    assert compiles() <= 2


def test_inside_a_loop_over_a_dataset(executables, no_race):
    # The last batch is short, so the island's plain copy takes it.
    dataset = tf.data.Dataset.from_tensor_slices(TABLE.ravel()[:11]).batch(3)

    def make():
        weight = tf.Variable(1.0)

        def epoch():
            for batch in dataset:
                weight.assign_add(0.01 * tf.reduce_sum(core(batch * weight)))
            return weight.read_value()

        return epoch

    eager, staged = make(), graphlift.function(make())
    np.testing.assert_allclose([staged() for _ in range(30)], [eager() for _ in range(30)], rtol=1e-5)
    assert executables[-1].report().tier == "hybrid"


def test_a_failing_island_writes_only_what_came_before(executables):
    before, after = tf.Variable(0.0), tf.Variable(0.0)

    @graphlift.function
    def function(text):
        row = tf.strings.to_number(text, tf.int32)
        before.assign_add(tf.cast(row, tf.float32))
        after.assign_add(tf.reduce_sum(tf.sign(core(tf.gather(TABLE, row)))))

    with compile_at_once():
        function(tf.constant("1"))
        with np.testing.assert_raises(tf.errors.InvalidArgumentError):
            function(tf.constant("9"))
    assert (float(before), float(after), executables[-1].report().tier) == (10.0, 3.0, "hybrid")


def test_a_branch_that_turns_out_common_moves_out_of_the_program(executables, no_race):
    @graphlift.function
    def function(x):
        x = core(x)
        if x > 0:
            x += tf.strings.to_number(tf.strings.as_string(tf.sign(x)))
        return x

    tiers = []
    for value in (-1.0, 1.0):
        results = [float(function(tf.constant(value))) for _ in range(50)]
        np.testing.assert_allclose(results, float(function.python_function(tf.constant(value))), rtol=1e-5)
        tiers.append(executables[-1].report().tier)
    assert tiers == ["compiled", "hybrid"]
