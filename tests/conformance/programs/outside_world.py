"""Programs that read and change the world around them."""

import collections
import contextlib
import io
import json
import logging
import os
import queue
import tempfile
import types
import warnings
from pathlib import Path

import tensorflow as tf

BEST = None


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def attempt(f, *args):
    try:
        return f(*args)
    except Exception as error:
        if type(error).__module__.startswith("graphlift"):
            raise
        return type(error).__name__, "" if isinstance(error, tf.errors.OpError) else str(error)


def case_logging_with_tensors_and_levels(function):
    logger, stream = logging.Logger("training"), io.StringIO()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(levelname)s %(funcName)s %(message)s"))
    logger.addHandler(handler)

    @function
    def step(loss):
        logger.debug("loss is %.2f", loss)
        if loss > 1:
            logger.warning(f"loss {loss:.1f} is high")

    for level, loss in zip((logging.DEBUG, logging.INFO, logging.DEBUG), floats(0.5, 3, 2)):
        logger.setLevel(level)
        step(loss)
    return stream.getvalue()


def case_numpy_method_in_prints_and_history(function):
    history = {"loss": []}

    @function
    def step(x):
        loss = tf.reduce_sum(x * x)
        print("loss", loss.numpy(), "mean %.2f" % x.numpy().mean(), [round(float(v), 1) for v in x])
        history["loss"].append(loss.numpy())
        return len(history["loss"])

    return [step(floats(k, 2)) for k in range(6)], history


def case_warning_under_a_tensor_condition(function):
    @function
    def log(x):
        if x <= 0:
            warnings.warn("clipping", RuntimeWarning)
            x = tf.constant(1e-6)
        return tf.math.log(x)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return [log(x) for x in floats(1, -1, 0)], [str(w.message) for w in caught if w.category is RuntimeWarning]


def case_appending_to_a_file(function):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")

        @function
        def record(step, loss):
            with open(path, "a") as file:
                file.write(json.dumps({"step": step, "loss": float(loss)}) + "\n")

        for step, loss in enumerate(floats(4, 2, 1, 0.5)):
            record(step, loss)
        return path.read_text()


def case_reading_a_file_and_the_environment(function):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scale")

        @function
        def scaled(x):
            return x * float(path.read_text()) + int(os.environ.get("SHIFT_FOR_TEST", "0"))

        results = []
        for scale in range(4):
            path.write_text(str(scale))
            results.append(scaled(floats(1, 2)))
            os.environ["SHIFT_FOR_TEST"] = str(10 * scale)
        del os.environ["SHIFT_FOR_TEST"]
        return results


def case_queue_filled_from_a_tensor_loop(function):
    results = queue.Queue()

    @function
    def produce(n):
        for i in range(n):
            results.put((i, tf.fill([2], i)))

    produce(tf.constant(2))
    produce(tf.constant(1))
    return [results.get() for _ in range(results.qsize())]


def case_early_stopping_object(function):
    class EarlyStopping:
        def __init__(self):
            self.best, self.waited, self.stopped = None, 0, False

        @function
        def __call__(self, loss):
            if self.best is None or loss < self.best:
                self.best, self.waited = loss, 0
            else:
                self.waited += 1
                self.stopped = self.waited >= 2
            return self.stopped

    stop = EarlyStopping()
    return [(stop(loss), stop.waited, stop.best) for loss in floats(5, 4, 4.5, 3, 3.5, 3.2, 9)]


def case_global_best_with_a_record(function):
    @function
    def consider(name, score):
        global BEST
        if BEST is None or score > BEST["score"]:
            BEST = {"name": name, "score": score}

    seen = []
    for name, score in zip("abcdef", floats(1, 3, 2, 7, 0, 8)):
        consider(name, score)
        seen.append(dict(BEST))
    return seen


def case_moving_window_kept_between_calls(function):
    window = collections.deque(maxlen=3)

    @function
    def smoothed(x):
        window.append(x)
        return sum(window) / len(window)

    return [smoothed(x) for x in floats(3, 6, 9, 0, 3, 12)]


def case_arguments_changed_in_place(function):
    @function
    def step(state, log, x):
        state["total"] += x
        state["steps"] += 1
        state.pop("fresh", None)
        log.append(state["total"])

    state, log = {"total": 0.0, "steps": 0, "fresh": True}, []
    for x in floats(1, 2, 3, 4, 5):
        step(state, log, x)
    return state, log


def case_writes_before_a_failing_kernel_persist(function):
    progress = types.SimpleNamespace(started=0, finished=0, last=None)

    @function
    def lookup(table, i):
        progress.started += 1
        progress.last = i * 2
        print("looking")
        value = tf.gather(table, i)
        progress.finished += 1
        print("found")
        return value

    return [(attempt(lookup, floats(1, 2), i), dict(vars(progress))) for i in ints(0, 5, 1, 7, 1)]


def case_history_up_to_a_raise_in_a_loop(function):
    history = []

    @function
    def grow(x):
        while True:
            x *= 3
            history.append(x)
            if x > 20:
                raise OverflowError(f"too large after {len(history)} steps")

    return [attempt(grow, x) for x in floats(1, 10)], history


def case_exception_chaining_and_attributes(function):
    class OutOfRange(ValueError):
        def __init__(self, value):
            super().__init__(f"{value:.1f} is out of range")
            self.value = value

    @function
    def checked(x):
        try:
            if abs(x) > 1:
                raise OutOfRange(x)
            return tf.asin(x)
        except OutOfRange as error:
            if error.value < 0:
                raise RuntimeError("far too low") from error
            print(error)
            return 0.0

    return [attempt(checked, x) for x in floats(0.5, 3, -3)]


def case_retry_loop_with_try_and_continue(function):
    def solve(x):
        if x > 2:
            raise ArithmeticError("unstable")
        return x * 10

    @function
    def with_retries(x):
        failures = 0
        for _ in range(4):
            try:
                return solve(x), failures
            except ArithmeticError:
                failures += 1
                x /= 2
            finally:
                print("attempt")
        raise TimeoutError(failures)

    return [attempt(with_retries, x) for x in floats(1, 7, 100)]


def case_context_managers_see_exceptions_and_jumps(function):
    events = []

    class Tolerant:
        def __enter__(self):
            events.append("enter")

        def __exit__(self, kind, error, traceback):
            events.append("clean" if kind is None else kind.__name__)
            return kind is KeyError

    @function
    def scan(xs):
        total = 0
        for x in xs:
            with Tolerant(), contextlib.suppress(IndexError):
                if x == 0:
                    break
                if x == 1:
                    raise KeyError
                total += [10, 20, 30][x]
        return total

    return scan(ints(2, 1, 7, 2, 0, 2)), events


def case_mode_switched_by_a_context_manager(function):
    settings = {"scale": 1.0}

    @contextlib.contextmanager
    def scaled_by(factor):
        previous, settings["scale"] = settings["scale"], factor
        try:
            yield previous
        finally:
            settings["scale"] = previous

    @function
    def apply(x):
        with scaled_by(10.0) as previous:
            if x < 0:
                return previous
            x *= settings["scale"]
        return x * settings["scale"]

    results = [apply(x) for x in floats(2, -2)]
    settings["scale"] = 3.0
    return results, [apply(x) for x in floats(2, -2)], settings
