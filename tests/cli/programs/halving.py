"""A script for the command line's tests. It knows nothing of graphlift."""

import sys

import tensorflow as tf

scale = tf.Variable(2.0, name="scale")


@tf.function
def halve(x, limit):
    while tf.reduce_max(x) > limit:
        if x[0] > 0:
            x = x / scale
        else:
            x = tf.abs(x)
    return x


class Labeller:
    def label(self, x, prefix):
        return tf.strings.join([prefix, tf.strings.as_string(x)])  # <b>"&amp;\N


labeller = Labeller()

if __name__ == "__main__":
    print(sys.argv[1:], halve(tf.constant([-8.0, 4.0]), 1).numpy(), halve(tf.constant([3.0]), 1).numpy())
    library = {"__name__": "keras.backend", "tf": tf}
    print(type(halve).__module__.split(".")[0], eval("type(tf.function(abs)).__module__", library).split(".")[0])
    sys.exit(3)
