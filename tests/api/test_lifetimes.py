import copy
import gc
import multiprocessing
import operator
import pickle
import weakref
from concurrent.futures import ProcessPoolExecutor

import graphlift
import pytest
import tensorflow as tf
from graphlift.tf_private.tracing import eager_context


class Counter:
    total = None

    @graphlift.function
    def add(self, x):
        if self.total is None:
            self.total = tf.Variable(0.0)
        return self.total.assign_add(x) + 0

    @graphlift.function
    @classmethod
    def double(cls, x):
        return 2 * x


class Slotted:
    __slots__ = ("total",)
    add = graphlift.function(Counter.add.python_function)


def test_nothing_of_a_call_is_kept_alive():
    counter, x = Counter(), tf.constant(1.5) + 1
    results = [counter.add(x) for _ in range(3)]
    references = [weakref.ref(value) for value in (counter, counter.total, x, *results)]
    del counter, x, results
    gc.collect()
    assert [reference() for reference in references] == [None] * 6


def test_each_kind_of_method_binds():
    assert Counter().add(tf.constant(1.0)) == 1 and Counter.double(tf.constant(1)) == 2
    instances = Slotted(), Slotted()
    for instance in instances:
        instance.total = None
        assert [instance.add(tf.constant(1.0)) for _ in range(2)] == [1, 2]


def test_copies_have_their_own_state():
    counter = Counter()
    counter.own = graphlift.function(counter.add.python_function)
    counter.own(tf.constant(1.0))
    for other in copy.deepcopy(counter), pickle.loads(pickle.dumps(counter)):
        assert other.own(tf.constant(1.0)) == 2 and other.add(tf.constant(1.0)) == 3
    assert counter.total.numpy() == 1
    assert pickle.loads(pickle.dumps(Counter.add)) is Counter.add
    assert pickle.loads(pickle.dumps(counter.add))(tf.constant(1.0)) == 2


def test_close_releases_the_function_and_not_its_results():
    x = tf.constant(1.0)
    with graphlift.function(lambda x: x + 1) as f:
        outer, concrete = graphlift.function(lambda x: f(x)), f.get_concrete_function(x)
        result, registered = outer(x) * f(x), f._dispatcher.traces[0].executable.plain._name
    assert result == 4
    assert registered not in eager_context.list_function_names()
    for released in f, concrete, outer:
        with pytest.raises(graphlift.ReleasedError):
            released(x)


def test_scopes_nest_and_hand_things_on():
    kept, lost, one = Counter(), Counter(), tf.constant(1.0)
    with graphlift.scope() as outer:
        with graphlift.scope() as inner:
            f = graphlift.function(lambda x: x)
            result = kept.add(one), lost.add(one), lost.add(one)
            assert len(inner.variables) == 2
            inner.keep(kept.total)
        assert len(outer.variables) == 1 and kept.add(one) == 2
        for use in lambda: f(one), lambda: lost.add(one), lambda: lost.total.numpy():
            with pytest.raises(graphlift.ReleasedError):
                use()
    assert result == (1, 1, 2)


def test_a_function_that_has_run_goes_to_another_process():
    function = graphlift.function(operator.mul)
    assert function(tf.constant(4), 2) == 8
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(function, tf.constant(6), 2).result() == 12
