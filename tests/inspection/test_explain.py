"""`function.explain()`."""

import gc
import json
import re
import types

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.executable import compile_at_once
from graphlift.inspection.collecting import collecting
from graphlift.inspection.report import reports_of
from transpiler.goldens import FIXTURES, assert_matches_golden


def pool(x, config):
    if config.weight is None:
        config.weight = tf.Variable(2.0, name="weight")
    if config.mode == "sum":
        x = tf.reduce_sum(x)
    elif x[0] > 0:
        x = tf.reduce_max(x)
    else:
        x = tf.reduce_min(x)
    return x * config.weight


def test_text():
    staged, config = graphlift.function(pool), types.SimpleNamespace(weight=None, mode="sum")
    assert str(staged.explain()) == "pool: not traced yet"
    for config.mode, size in ("sum", 2), ("sum", 2), ("sum", 2), ("max", 2), ("max", 3):
        staged(tf.ones(size), config)
    text = re.sub(r"[\d,]+ ms", "_ ms", str(staged.explain()))
    assert_matches_golden(text + "\n", FIXTURES / "cli" / "pool.explain.expected")


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (tf.ones(2), tf.ones(2, tf.int32), "`x` has dtype int32, was float32"),
        (tf.ones(2), 1, "`x` changed from float32[2] to 1"),
        (tf.ragged.constant([[1], []]), tf.ragged.constant([[1]]), "`x` has shape (1, None), was (2, None)"),
        ([1, 2], [1, 2, 3], "`x` has length 3, was 2"),
        ({"a": 1}, {"b": 1}, "`x` has keys ['b'], was ['a']"),
        ({"a": "up"}, {"a": "down"}, "`x['a']` changed from 'up' to 'down'"),
        (np.ones(2), np.ones(2, np.int8), "`x` has dtype int8, was float64"),
        (tf.Variable(1, name="v"), tf.Variable(1, name="v"), "`x` is another object (variable 'v' int32[])"),
    ],
)
def test_why_a_trace_was_made(first, second, reason):
    staged = graphlift.function(lambda x: x)
    staged(first)
    staged(second)
    assert staged.explain().traces[1].reason == reason


def test_a_signature_shows_what_became_general():
    staged = graphlift.function(lambda x, rate, rest: x * rate)
    for size in range(1, 6):
        staged(tf.ones([size, 2]), size / 10, ([None], {"k": tf.ones(1)}))
    assert staged.explain().traces[-1].signature == "x=float32[?,2], rate=any float, rest=([None], {'k': float32[1]})"


def test_tiers_and_failed_speculations():
    def label(x):
        return tf.strings.as_string(x)

    pick, label = graphlift.function(lambda xs, i: tf.gather(xs, i) + 1), graphlift.function(label)
    with compile_at_once():
        pick(tf.ones(2), tf.constant(0))
        label(tf.ones(2))
    with pytest.raises(tf.errors.InvalidArgumentError):
        pick(tf.ones(2), tf.constant(2))
    (compiled,), (blocked,) = pick.explain().traces, label.explain().traces
    assert (compiled.tier, compiled.calls, compiled.failed_speculations) == ("compiled", 2, 1)
    assert all(seconds > 0 for seconds in compiled.seconds.values())
    assert (blocked.blocking_op, blocked.blocking_line.text) == ("AsString", "return tf.strings.as_string(x)")
    assert "plain; AsString is not compiled, because" in str(label.explain())


def test_html_and_json_keep_users_text_as_text():
    staged = graphlift.function(lambda tag: tag)
    staged("<script>")
    report = staged.explain()
    assert "<script>" not in report._repr_html_() and "&lt;script&gt;" in report._repr_html_()
    assert json.loads(json.dumps(report.as_dict()))["traces"][0]["signature"] == "tag='<script>'"


def test_counts_outlive_their_function():
    with collecting() as records:
        staged = graphlift.function(lambda x: x + 1)
        for _ in range(3):
            staged(tf.ones(1))
    del staged
    gc.collect()
    assert records[0].trace() is None
    assert reports_of(records)[0].traces[0].calls == 3
