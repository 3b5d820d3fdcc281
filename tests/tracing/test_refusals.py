"""A refusal names the user's line and variable, and the edit that it suggests works."""

import inspect
import threading

import graphlift
import pytest
import tensorflow as tf


def keyed_by_a_tensor(n):
    counts = {}
    counts[int(n)] = 1  # refused
    return counts


def nested_without_end(n):
    tree = ()
    for _ in range(n):  # refused
        tree = (tree,)
    return tree


def spread(n):
    pairs = [(i, i) for i in range(n)]
    return tf.meshgrid(*pairs)  # refused


def changed_after_appending(n):
    rows = []
    for i in range(n):
        row = [i]
        rows.append(row)
        row.append(0)  # refused
    return rows


def drained(n):
    numbers = (k for k in iter([1, 2, 3]))
    while n > 0:
        n -= next(numbers)  # refused
    return n


def locked(n, lock=threading.Lock()):  # noqa: B008
    with lock:  # refused
        return n


def written_in_a_callback(n):
    seen = 0

    def visit(x):  # refused
        nonlocal seen
        seen += 1
        return x

    return tf.map_fn(visit, tf.range(n)), seen


@pytest.mark.parametrize(
    ("program", "variable"),
    [
        (keyed_by_a_tensor, "counts"),
        (nested_without_end, "tree"),
        (spread, "pairs"),
        (changed_after_appending, "row"),
        (drained, "numbers"),
        (locked, "lock"),
        (written_in_a_callback, "seen"),
    ],
)
def test_names_the_line_and_the_variable(program, variable):
    lines, first = inspect.getsourcelines(program)
    number = first + next(index for index, line in enumerate(lines) if "# refused" in line)
    with pytest.raises(graphlift.StagingError) as caught:
        graphlift.function(program)(tf.constant(2))
    assert f'test_refusals.py", line {number}\n' in str(caught.value)
    assert f"`{variable}`" in str(caught.value)


def test_a_handler_of_the_users_cannot_swallow_a_refusal():
    @graphlift.function
    def careful(n):
        try:
            return keyed_by_a_tensor(n)
        except Exception:
            return None

    with pytest.raises(graphlift.StagingError):
        careful(tf.constant(2))


def test_a_later_call_may_not_create_a_variable():
    @graphlift.function
    def fresh(x):
        return tf.Variable(x) + 1

    assert fresh(tf.constant(1.0)) == 2.0
    with pytest.raises(graphlift.VariableCreationError, match=r"(?s)tf.Variable\(x\).*Create it outside"):
        fresh(tf.constant(1.0))


def test_an_integer_that_does_not_fit_its_tensor_is_not_wrapped():
    @graphlift.function
    def shifted(x):
        return x + (int(x) << 40)

    assert shifted(tf.constant(0)) == 0
    with pytest.raises(graphlift.LimitError, match="does not fit the int32"):
        shifted(tf.constant(1))
