"""Complete words by beam search, in a loop whose tensors grow and whose end depends on the data."""

import string

import graphlift
import numpy as np
import tensorflow as tf

WORDS = "graph gradient tensor tape trace branch broadcast kernel loop lift shape signature variable".split()
# The full stop pads the start of a word and marks its end.
ALPHABET, STOP = "." + string.ascii_lowercase, 0
CONTEXT = 3


def encode(text):
    return [ALPHABET.index(letter) for letter in "." * CONTEXT + text]


def decode(tokens):
    return "".join(ALPHABET[token] for token in tokens.numpy()).strip(".")


def fit_model(words):
    """The log-probability of each letter, given the letters before it."""
    counts = np.full([len(ALPHABET)] * (CONTEXT + 1), 1e-3)
    for word in words:
        for window in np.lib.stride_tricks.sliding_window_view(encode(word + "."), CONTEXT + 1):
            counts[tuple(window)] += 1
    return tf.constant(np.log(counts / counts.sum(axis=-1, keepdims=True)), tf.float32)


@graphlift.function(input_signature=[tf.TensorSpec(None), tf.TensorSpec([None], tf.int32)])
def beam_search(model, prefix, width=3, longest=16):
    """The likeliest word that starts with `prefix`, and its log-probability."""
    beams, scores = prefix[None], tf.zeros([1])
    best, best_score = prefix, -np.inf
    while beams.shape[1] < longest:
        candidates = scores[:, None] + tf.gather_nd(model, beams[:, -CONTEXT:])
        scores, choices = tf.math.top_k(tf.reshape(candidates, [-1]), width)
        parents, letters = choices // len(ALPHABET), choices % len(ALPHABET)
        beams = tf.concat([tf.gather(beams, parents), letters[:, None]], axis=1)
        for beam, score in zip(beams, scores):
            if beam[-1] == STOP and score > best_score:
                best, best_score = beam, score
        beams, scores = beams[letters != STOP], scores[letters != STOP]
        # Scores only fall, so a beam that is behind the best word cannot catch up.
        if len(beams) == 0 or scores[0] < best_score:
            break
    return best, best_score


def main():
    model = fit_model(WORDS)
    for text in ["k", "te", "bro", "grad", "si", "v"]:
        prefix = tf.constant(encode(text))
        word, score = beam_search(model, prefix)
        eager_word, eager_score = beam_search.python_function(model, prefix)
        np.testing.assert_array_equal(word, eager_word)
        np.testing.assert_allclose(score, eager_score, rtol=1e-5)
        print(f"{text:5} -> {decode(word):10} probability {np.exp(score):.2f}")
    print(f"all match eager; traces: {beam_search.experimental_get_tracing_count()}")


if __name__ == "__main__":
    main()
