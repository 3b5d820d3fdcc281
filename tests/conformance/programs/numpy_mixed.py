"""NumPy arrays that come from tensors, go back to them, and are changed in place."""

import csv
import os
import pathlib
import pickle
import tempfile

import numpy as np
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def grid(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).normal(size=shape), tf.float32)


def outcome(f, *args):
    try:
        return f(*args)
    except Exception as error:
        if type(error).__module__.startswith("graphlift"):
            raise
        return type(error).__name__


def case_numpy_copy_of_a_tensor_changed_in_place(function):
    @function
    def f(x):
        a = x.numpy().copy()
        a[a < 0] = 0
        a[0] += 5
        return tf.constant(a)

    return f(floats(1, -4)), f(floats(-1, 2))


def case_numpy_of_a_tensor_sorted_in_place(function):
    @function
    def f(x):
        a = np.array(x)
        a.sort()
        return a

    return f(floats(3, 1, 2))


def case_numpy_ufunc_with_out(function):
    total = np.zeros(2, np.float32)

    @function
    def f(x):
        np.add(total, x, out=total)

    for i in range(3):
        f(floats(1, i))
    return total


def case_numpy_add_at_and_copyto(function):
    counts, last = np.zeros(3, np.int32), np.zeros(2, np.int32)

    @function
    def f(x):
        np.add.at(counts, x.numpy(), 1)
        np.copyto(last, x)

    for i in range(3):
        f(ints(1, i))
    return counts, last


def case_confusion_matrix_in_numpy(function):
    matrix = np.zeros((3, 3), int)

    @function
    def f(labels, guesses):
        for a, b in zip(labels, guesses):
            matrix[a][b] += 1

    for i in range(3):
        f(ints(1, i, 1), ints(0, 2, 0))
    return matrix


def case_running_statistics_in_numpy(function):
    class Normaliser:
        def __init__(self):
            self.mean, self.n = np.zeros(2), 0

        def __call__(self, x):
            self.n += 1
            self.mean += (x.numpy() - self.mean) / self.n
            return x - self.mean.astype(np.float32)

    norm = Normaliser()
    f = function(lambda x: norm(x) * 2)
    return [f(grid(2, seed=i)) for i in range(6)], norm.mean


def case_numpy_scalars_in_a_tensor_loop(function):
    @function
    def f(n):
        total, v = np.float32(0), np.zeros(2)
        for i in range(n):
            total += np.sqrt(i)
            v = v + np.array([1, i])
        return total, v

    return f(tf.constant(3)), f(tf.constant(0))


def case_numpy_inverse_returns_to_tensorflow(function):
    @function
    def f(m):
        return m @ np.linalg.inv(m.numpy())

    return f(tf.eye(2) * 2)


def case_numpy_error_of_an_unused_result(function):
    @function
    def f(x):
        np.testing.assert_allclose(x, [1, 2])
        return x

    return outcome(f, floats(1, 2)), outcome(f, floats(1, 3))


def case_string_decoded_and_processed_in_python(function):
    vocabulary = {"a": 1, "cat": 2}

    @function
    def f(s):
        words = s.numpy().decode().lower().split()
        return tf.constant([vocabulary.get(w, 0) for w in words])

    return f(tf.constant("A cat sat")), f(tf.constant("cat"))


def case_array_written_through_a_view(function):
    @function
    def f(x):
        a = np.zeros((2, 2), np.float32)
        flat = a.reshape(-1)
        for row in a:
            row += x.numpy()
        flat[0] = 5
        return a

    return f(floats(1, 2))


def case_array_printed_before_and_after_a_write(function):
    @function
    def f(x):
        a = x.numpy()
        text, total = f"{a}", a.sum()
        a *= 2
        print(text, total, a)
        b = a + 1
        a[:] = 0
        return b, a

    return f(floats(1, 2))


def case_csv_rows_and_saved_arrays(function):
    with tempfile.TemporaryDirectory() as d:
        d = pathlib.Path(d)

        @function
        def f(x, step):
            with open(d / "log.csv", "a", newline="") as file:
                csv.writer(file).writerow([step, float(x[0])])
            np.save(d / f"{step}.npy", x.numpy())
            with (d / "last.pkl").open("wb") as file:
                pickle.dump(x.numpy(), file)

        for i in range(6):
            f(floats(i, 1), i)
        return (d / "log.csv").read_text(), sorted(os.listdir(d)), pickle.loads((d / "last.pkl").read_bytes())


def case_gfile_and_numpy_file_readers(function):
    with tempfile.TemporaryDirectory() as d:
        path = os.path.join(d, "v.txt")

        @function
        def f(x):
            with tf.io.gfile.GFile(path) as file:
                return x * float(file.read())

        @function
        def g(x):
            return x * np.genfromtxt(path).item()

        out = []
        for v in "123":
            with open(path, "w") as file:
                file.write(v)
            out.append([f(tf.constant(1.0)), g(tf.constant(1.0))])
        return out


def case_print_options_of_the_caller(function):
    @function
    def f(x):
        for v in x:
            print(v * 1.23456789 * tf.ones(2))
        return x

    with np.printoptions(precision=2):
        f(floats(1, 2))
    f(floats(1, 2))


def case_print_options_of_a_block(function):
    @function
    def f(x):
        with np.printoptions(precision=2):
            print(x * 1.23456789)
            s = f"{(x / 3).numpy()}"
        print(x / 3)
        return s

    return f(floats(1, 2)), f(floats(3, 4))


def case_error_state_of_a_block(function):
    @function
    def f(x):
        with np.errstate(divide="raise"):
            return np.log(x.numpy())

    out = [f(floats(1, 2))]
    try:
        f(floats(0, 1))
    except FloatingPointError:
        out.append("raised")
    return out


def case_print_options_set_between_prints(function):
    @function
    def f(x):
        print(x / 3)
        np.set_printoptions(precision=2)
        print(x / 3)
        return x

    try:
        f(floats(1, 2))
        print(floats(1, 2) / 3)
    finally:
        np.set_printoptions(precision=8)
