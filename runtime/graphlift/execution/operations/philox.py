"""The stream of random words behind TensorFlow's stateless draws: Philox 4x32 with ten rounds.

Each value of a 128-bit counter gives one block of four 32-bit words.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import Tensor

# TensorFlow's numbers for the algorithm, and for the device's default, which on a CPU is the same.
PHILOX, AUTO_SELECT = 1, 3
ROUNDS = 10
MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85
# The key under which a seed is scrambled.
SEEDING_KEY = 0x02461E29_3EC8F720


def _halves(number: Tensor) -> tuple[Tensor, Tensor]:
    """The low and the high word of a 64-bit number."""
    return tf.cast(number, tf.uint32), tf.cast(tf.bitwise.right_shift(number, 32), tf.uint32)


class Stream(NamedTuple):
    # One uint64.
    key: Tensor
    # Two of them, the low one first.
    counter: Tensor

    @staticmethod
    def seeded(seed: Tensor) -> "Stream":
        """XLA's own seeding reads only 32 bits of each half of the seed."""
        scrambler = Stream(tf.constant([SEEDING_KEY], tf.uint64), tf.bitcast(tf.cast(seed, tf.int64), tf.uint64))
        mixed = scrambler.words(2, tf.uint64)
        return Stream(mixed[:1], mixed * tf.constant([0, 1], tf.uint64))

    def words(self, count: int, dtype: tf.DType = tf.uint32) -> Tensor:
        """The start of the stream."""
        return tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=[count], key=self.key, counter=self.counter, alg=PHILOX, dtype=dtype
        )

    def blocks(self, positions: Any) -> Tensor:
        """The blocks at any positions, with their words on a new last axis. XLA only generates consecutive ones."""
        low = self.counter[0] + tf.constant(positions, tf.uint64)
        high = self.counter[1] + tf.cast(low < self.counter[0], tf.uint64)
        words, key = [*_halves(low), *_halves(high)], _halves(self.key[0])
        for done in range(ROUNDS):
            keys = [half + np.uint32(done * step % 2**32) for half, step in zip(key, KEY_STEPS)]
            first, second = (
                _halves(tf.cast(word, tf.uint64) * factor) for word, factor in zip(words[::2], MULTIPLIERS)
            )
            words = [second[1] ^ words[1] ^ keys[0], second[0], first[1] ^ words[3] ^ keys[1], first[0]]
        return tf.stack(words, -1)
