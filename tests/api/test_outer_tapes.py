"""A tape outside a call sees one operation, so it must not be asked about what happens between two results."""

import graphlift
import pytest
import tensorflow as tf

X = tf.constant([1.0, 2.0])


def straight(x):
    features = x * 2
    return features, features * features


def in_a_branch(x):
    features = score = x
    if x[0] > 0:
        features = x * 2
        score = features * features
    return features, score


def side_by_side(x):
    return x * 2, x * x


def ask(function, question):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(X)
        first, second = function(X)
        tripled, total = first * 3, first + second
    return question(tape, first, second, tripled, total)


@pytest.mark.parametrize("function", [straight, in_a_branch])
@pytest.mark.parametrize(
    "question",
    [
        lambda tape, first, second, tripled, total: tape.gradient(second, first),
        lambda tape, first, second, tripled, total: tape.gradient(total, [X, first]),
    ],
)
def test_a_gradient_from_one_result_to_another_is_refused(function, question):
    with pytest.raises(graphlift.StagingError, match=r"(?s)uses inside the function.*test_outer_tapes\.py"):
        ask(graphlift.function(function), question)


@pytest.mark.parametrize(
    ("function", "question"),
    [
        (straight, lambda tape, first, second, tripled, total: tape.gradient(tripled, first)),
        (straight, lambda tape, first, second, tripled, total: tape.gradient(total, second)),
        (straight, lambda tape, first, second, tripled, total: tape.gradient(total, X)),
        (straight, lambda tape, first, second, tripled, total: tape.jacobian(tripled, first)),
        (in_a_branch, lambda tape, first, second, tripled, total: tape.gradient(tripled, first)),
        (side_by_side, lambda tape, first, second, tripled, total: tape.gradient(total, first)),
    ],
)
def test_other_gradients_for_results_match_eager(function, question):
    assert ask(graphlift.function(function), question).numpy().tolist() == ask(function, question).numpy().tolist()


def test_a_jacobian_from_one_result_to_another_is_refused():
    # TensorFlow vectorises it in a `tf.function`, which gives the error a class of its own.
    with pytest.raises(Exception, match="uses inside the function"):
        ask(graphlift.function(straight), lambda tape, first, second, *_: tape.jacobian(second, first))


def test_the_gradient_can_be_taken_inside():
    @graphlift.function
    def inside(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            features, score = straight(x)
        return tape.gradient(score, features)

    assert inside(X).numpy().tolist() == [4, 8]
