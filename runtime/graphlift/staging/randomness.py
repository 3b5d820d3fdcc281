"""TensorFlow's global generator, as stateless draws from a key that each call takes from it.

A stateful operation keeps the seed it was traced with, and XLA ignores seeds altogether. A key that is an
input follows `tf.random.set_seed` whenever it is called, and gives the same numbers on both tiers.
"""

import random
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from graphlift.tf_private.tracing import seeded_random

if TYPE_CHECKING:
    from graphlift.staging.state import State

_raw = tf.raw_ops
_unseeded = random.Random()
# With only an operation's own seed, eager draws repeat from one run of the program to the next.
_op_seeded = random.Random(0)


def _shuffled(seed: tf.Tensor, attrs: Any, value: tf.Tensor) -> tf.Tensor:
    if value.shape.rank == 0:
        return tf.identity(value)
    keys = _raw.StatelessRandomUniformFullInt(shape=tf.shape(value)[:1], seed=seed, dtype=tf.int32)
    return tf.gather(value, tf.math.top_k(keys, tf.shape(value)[0]).indices)


def _batched(shape: tf.Tensor, parameter: tf.Tensor) -> tf.Tensor:
    return tf.concat([shape, tf.shape(parameter, shape.dtype)], 0)


def _shaped(op: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    return lambda seed, attrs, shape: op(shape=shape, seed=seed, dtype=attrs["dtype"].type)


STATELESS: dict[str, Callable[..., tf.Tensor]] = {
    "RandomUniform": _shaped(_raw.StatelessRandomUniform),
    "RandomStandardNormal": _shaped(_raw.StatelessRandomNormal),
    "TruncatedNormal": _shaped(_raw.StatelessTruncatedNormal),
    "RandomUniformInt": lambda seed, attrs, shape, low, high: _raw.StatelessRandomUniformInt(
        shape=shape, seed=seed, minval=low, maxval=high
    ),
    "Multinomial": lambda seed, attrs, logits, count: _raw.StatelessMultinomial(
        logits=logits, num_samples=count, seed=seed, output_dtype=attrs["output_dtype"].type
    ),
    "RandomGamma": lambda seed, attrs, shape, alpha: _raw.StatelessRandomGammaV2(
        shape=_batched(shape, alpha), seed=seed, alpha=alpha
    ),
    "RandomPoissonV2": lambda seed, attrs, shape, rate: _raw.StatelessRandomPoisson(
        shape=_batched(shape, rate), seed=seed, lam=rate, dtype=attrs["dtype"].type
    ),
    "RandomShuffle": _shuffled,
}


def fresh_key(has_op_seed: bool) -> np.ndarray[Any, Any]:
    source = seeded_random() or (_op_seeded if has_op_seed else _unseeded)
    return np.array([source.getrandbits(62), source.getrandbits(62)], np.int64)


class Keys:
    def __init__(self) -> None:
        self.inputs: dict[bool, tf.Tensor] = {}
        """Emptied when the function itself sets the seed."""
        self.sites = 0


def draw(state: "State", op_type: str, inputs: Sequence[tf.Tensor], attrs: Any) -> tf.Tensor:
    keys, has_op_seed = state.keys, seeded_random() is None and attrs["seed2"].i != 0
    if has_op_seed not in keys.inputs:
        key = state.outside.hosts.draw(fresh_key, fresh_key, (has_op_seed,), {})
        keys.inputs[has_op_seed] = state.outside.hosts.feed(key, tf.int64)
    keys.sites += 1
    # The site and the loop counters tell every draw of a call from every other, with no state to carry.
    seed = keys.inputs[has_op_seed] + tf.constant([keys.sites, 0], tf.int64)
    for loop in state.loops:
        seed = seed * tf.constant([1, 1_000_000_007], tf.int64) + tf.constant([0, 1], tf.int64) * tf.cast(
            loop.counter, tf.int64
        )
    return STATELESS[op_type](seed, attrs, *inputs)
