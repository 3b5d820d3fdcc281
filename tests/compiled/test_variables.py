"""Variables and effects on the compiled tier: all of a call happens, or none of it."""

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.executable import compile_at_once


def run_both(make, calls):
    """What a stateful function returns and leaves behind, eagerly and compiled."""
    observed = []
    for decorate in (lambda function: function, graphlift.function):
        function, variables = make()
        function, results = decorate(function), []
        with compile_at_once():
            for argument in calls:
                try:
                    results.append(function(tf.constant(argument)).numpy())
                except tf.errors.InvalidArgumentError:
                    results.append(np.nan)
        observed.append([*results, *(variable.numpy() for variable in variables)])
    for expected, got in zip(*observed):
        np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_a_failing_call_writes_only_what_came_before(executables):
    def make():
        before, table, after = tf.Variable(0), tf.Variable([[1.0], [2.0]]), tf.Variable(0.0)

        def step(row):
            before.assign_add(1)
            table.scatter_add(tf.IndexedSlices([[1.0]], [row]))
            return after.assign_add(tf.gather(table, row)[0])

        return step, [before, table, after]

    run_both(make, [0, 1, 2, 1])
    report = executables[-1].report()
    assert (report.tier, report.calls, report.failed_speculations) == ("compiled", 4, 1)


def test_writes_in_branches_and_loops(executables):
    def make():
        evens, cells = tf.Variable(0), tf.Variable(tf.ones([3, 2]))

        def step(n):
            for i in range(n):
                if i % 2 == 0:
                    evens.assign_add(i)
                cells.scatter_nd_update([[i % 3, 0]], [tf.cast(evens, tf.float32)])
                cells.assign_sub(cells * 0.5)
            return tf.reduce_sum(cells.gather_nd([[0, 0], [2, 1]]))

        return step, [evens, cells]

    run_both(make, [3, 0, 8])
    assert executables[-1].report().tier == "compiled"
    assert executables[-1].report().failed_speculations == 0


def test_a_generator_draws_the_same_numbers(executables):
    def make():
        # Its counter is about to carry into the next word.
        generator = tf.random.Generator.from_state([-300, 5, 7], "philox")
        return lambda scale: scale * tf.reduce_sum(generator.uniform([3])), [generator.state]

    run_both(make, [1.0, 2.0, 3.0])
    assert executables[-1].report().tier == "compiled"


@pytest.mark.parametrize("jit_compile", [None, True])
def test_prints_keep_their_order(executables, capsys, jit_compile):
    @graphlift.function(jit_compile=jit_compile)
    def function(x):
        print("given", int(x))
        if x > 5:
            print("large")
        print("doubled", int(2 * x))
        return x + 1

    with compile_at_once():
        assert [int(function(tf.constant(x))) for x in (1, 7, 2)] == [2, 8, 3]
    assert capsys.readouterr().out.split("\n")[:-1] == [
        *("given 1", "doubled 2"),
        *("given 7", "large", "doubled 14"),
        *("given 2", "doubled 4"),
    ]
    report = executables[-1].report()
    assert (report.tier, report.failed_speculations) == ("compiled", 1)


def test_a_variable_is_read_before_it_gets_an_unrelated_value():
    """XLA orders independent operations by chance, so one round proves little."""

    def make():
        a, b, c = tf.Variable(1), tf.Variable(20), tf.Variable(300)

        def rotate(x):
            old = a.read_value()
            a.assign(b), b.assign(c), c.assign(x)
            return old

        return rotate, [a, b, c]

    for _ in range(12):
        run_both(make, [4, 5, 6])


def test_large_variables_that_feed_each_other_survive_a_failing_call():
    def make():
        moment, weight, backup = (tf.Variable(tf.fill([4096], start)) for start in (1.0, 2.0, 3.0))

        def step(row):
            scale = tf.gather([0.5, 2.0], row)
            backup.assign(weight)
            moment.assign(moment * 0.9 + scale)
            weight.assign_sub(moment)
            return tf.reduce_mean(weight)

        return step, [moment, weight, backup]

    run_both(make, [0, 1, 2, 1])
