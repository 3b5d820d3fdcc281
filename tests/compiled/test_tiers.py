"""When a trace is compiled, when it is compiled again, and when that stops."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import graphlift
import pytest
import tensorflow as tf
from graphlift.errors import CompilationError
from graphlift.execution import budget, executable, race, tiers
from graphlift.execution.compiled import kernels
from graphlift.execution.executable import compile_at_once
from graphlift.tf_private import compiling


def triangle(n):
    total = tf.constant(0)
    for i in tf.range(n):
        total += i
    return total


def squares(n):
    return tf.stack([i * i for i in tf.range(n)])


def test_only_a_hot_trace_is_compiled(executables, compiles, no_race):
    function = graphlift.function(triangle)
    function(tf.constant(4))
    assert (executables[-1].report().tier, compiles()) == ("plain", 0)
    assert [int(function(tf.constant(n))) for n in range(50)] == [n * (n - 1) // 2 for n in range(50)]
    report = executables[-1].report()
    assert (report.tier, report.calls, report.failed_speculations, compiles()) == ("compiled", 51, 0, 1)


def test_a_large_graph_waits_until_compiling_could_pay(executables, monkeypatch):
    monkeypatch.setattr(tiers, "LARGE_GRAPH", 1)
    monkeypatch.setattr(tiers, "COMPILE_SECONDS_PER_OP", float("inf"))
    function = graphlift.function(triangle)
    assert {int(function(tf.constant(4))) for _ in range(50)} == {6}
    assert executables[-1].report().compile_seconds == 0


def test_a_list_that_keeps_growing_is_compiled_a_few_times(executables, compiles, no_race):
    function = graphlift.function(squares)
    for n in range(1, 300):
        assert function(tf.constant(n)).numpy().tolist() == [i * i for i in range(n)]
    assert executables[-1].report().tier == "compiled"
    assert compiles() <= 5


def test_speculation_that_keeps_failing_stops(executables, no_race):
    function = graphlift.function(lambda x: tf.math.top_k(x, 1)[1])
    for _ in range(100):
        function(tf.constant([1.0, float("nan")]))
    report = executables[-1].report()
    assert (report.tier, report.reason) == ("plain", "its speculation kept failing")
    assert report.failed_speculations <= 2 * tiers.MOST_MISSES


def test_shapes_are_specialised_up_to_a_limit(executables, compiles, no_race, monkeypatch):
    monkeypatch.setattr(executable, "MOST_SHAPES", 3)
    function = graphlift.function(tf.reduce_sum, input_signature=[tf.TensorSpec([None])])
    for _ in range(20):
        assert [float(function(tf.ones(n))) for n in range(1, 7)] == [1, 2, 3, 4, 5, 6]
    assert (compiles(), executables[-1].report().calls) == (3, 120)


def test_the_process_stops_compiling_at_its_budget(executables, monkeypatch):
    monkeypatch.setattr(budget, "PROCESS", budget.Budget(0))
    with compile_at_once():
        assert int(graphlift.function(triangle)(tf.constant(4))) == 6
    assert executables[-1].report().tier == "plain"
    assert "as many programs" in executables[-1].report().reason


def test_jit_compile_false_never_compiles(executables, compiles):
    function = graphlift.function(triangle, jit_compile=False)
    assert {int(function(tf.constant(4))) for _ in range(50)} == {6}
    assert compiles() == 0


def test_jit_compile_true_names_what_prevents_it():
    def function(x):
        return tf.strings.length(tf.strings.as_string(x))

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(CompilationError, match=rf"AsString at .*test_tiers.py:{line} "):
        graphlift.function(function, jit_compile=True)(tf.constant(1))


def test_determinism_leaves_nothing_to_timing(executables, monkeypatch):
    monkeypatch.setattr(compiling, "determinism_enabled", lambda: True)
    monkeypatch.setattr(tiers, "Race", None)
    monkeypatch.setattr(tiers, "HOT_SECONDS", 0.0)
    function, seen = graphlift.function(triangle), []
    for _ in range(tiers.HOT_CALLS + 2):
        function(tf.constant(4))
        seen.append(executables[-1].report().tier)
    assert seen == ["plain"] * tiers.HOT_CALLS + ["compiled"] * 2


@pytest.mark.parametrize(("costs", "winner"), [((1.0, 5.0), 0), ((5.0, 1.0), 1), ((1.05, 1.0), 0), ((1.3, 1.0), 1)])
def test_the_race_goes_to_the_faster(monkeypatch, costs, winner):
    now = [0.0]
    monkeypatch.setattr(race, "clock", lambda: now[0])
    contenders = [lambda inputs, cost=cost: now.__setitem__(0, now[0] + cost) for cost in costs]
    contest = race.Race(contenders)
    while contest.winner is None:
        contest.run([])
    assert contest.winner is contenders[winner]


def test_a_wide_kernel_races_separate_ones(executables, compiles, no_race):
    @graphlift.function
    def shift(x, n):
        for _ in range(n):
            x = tf.concat([x[1:], x[:1]], 0)
        return x

    assert [int(shift(tf.range(2000), tf.constant(n))[0]) for n in range(90)] == list(range(90))
    report = executables[-1].report()
    assert (report.tier, report.calls, compiles()) == ("compiled", 90, 2)


def test_an_error_of_xla_falls_back_to_fewer_optimisations(executables, monkeypatch):
    monkeypatch.setattr(kernels, "MODULE", "not a module")
    with compile_at_once():
        assert int(graphlift.function(lambda n: triangle(triangle(n)) + collatz(n))(tf.constant(4))) == 17
    assert executables[-1].report().tier == "compiled"


def collatz(n):
    steps = tf.constant(0)
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return steps


def test_a_long_loop_gets_more_fuel(executables, monkeypatch):
    monkeypatch.setattr(tiers, "FIRST_FUEL", 2000)
    function = graphlift.function(collatz, jit_compile=True)
    assert [int(function(tf.constant(n))) for n in (8, 27, 27, 27)] == [3, 111, 111, 111]
    assert executables[-1].report().failed_speculations == 1


def test_an_endless_loop_can_be_interrupted():
    function = graphlift.function(collatz, jit_compile=True)
    assert int(function(tf.constant(8))) == 3
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        function(tf.constant(0))
    assert int(function(tf.constant(8))) == 3


def test_threads_share_a_trace_while_it_changes_tier():
    function = graphlift.function(squares)
    counts = [1 + n % 23 for n in range(400)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: int(function(tf.constant(n))[-1]), counts))
    assert results == [(n - 1) ** 2 for n in counts]


def test_closing_unregisters_every_function(executables):
    def registered():
        return {name for name in compiling.eager_context.list_function_names() if name.startswith("graphlift_compiled")}

    before = registered()
    graphlift.function(squares, jit_compile=True)(tf.constant(3))
    assert registered() - before
    executables[-1].close()
    assert not registered() - before
