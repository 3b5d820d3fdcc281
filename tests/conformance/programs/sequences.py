"""Decoding, grouping and other programs whose lists and text grow as the data says."""

import dataclasses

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


def case_words_decoded_through_a_dict(function):
    words = {0: "<end>", 1: "a", 2: "cat", 3: "sat"}

    @function
    def decode(ids):
        text = ""
        for i in ids:
            word = words[int(i)]
            if word == "<end>":
                break
            text += word + " "
        return text.strip().capitalize()

    return decode(ints(1, 2, 0, 3)), decode(ints(3, 3, 2, 1)), outcome(decode, ints(9, 1, 1, 1))


def case_non_maximum_suppression(function):
    @function
    def nms(points, scores):
        order, keep = tf.argsort(scores, direction="DESCENDING"), []
        while len(order) > 0:
            best = order[0]
            keep.append(best)
            order = order[1:][tf.abs(tf.gather(points, order[1:]) - points[best]) > 1]
        return tf.gather(points, keep)

    return nms(floats(0, 0.5, 3, 3.2, 9), grid(5))


def case_last_record_of_a_grown_list_updated(function):
    @function
    def f(xs):
        runs = []
        for x in xs:
            if runs and runs[-1]["value"] == x:
                runs[-1]["count"] += 1
            else:
                runs.append({"value": x, "count": 1})
        return runs

    return f(ints(1, 1, 2, 2, 2))


def case_groups_opened_as_they_come(function):
    @function
    def f(xs):
        groups = [[]]
        for x in xs:
            if x == 0:
                groups.append([])
            else:
                groups[-1].append(x)
        return groups

    return f(ints(1, 0, 4, 7))


def case_records_of_a_grown_list_updated_in_a_second_loop(function):
    @dataclasses.dataclass
    class Step:
        reward: object
        value: object = 0.0

    @function
    def f(xs):
        steps = [Step(x) for x in xs if x != 0]
        running = 0.0
        for step in reversed(steps):
            running = step.value = step.reward + 0.5 * running
        return steps

    return f(floats(1, 0, 2))


def case_counts_per_class_in_a_dict_with_known_keys(function):
    @function
    def f(labels):
        counts = {k: 0 for k in range(3)}
        for y in labels:
            counts[int(y)] += 1
        return counts, max(counts, key=counts.get)

    return f(ints(1, 2, 1))


def case_tuple_grows_in_a_loop(function):
    @function
    def f(x, n):
        hidden = ()
        for _ in range(n):
            x = x * 2
            hidden += (x,)
        return hidden

    return f(floats(1), tf.constant(3))


def case_many_optional_messages(function):
    @function
    def f(x):
        text, notes = "", []
        for i in range(10):
            if x[i] > 0:
                text += f"check {i} failed;"
                notes.append(f"n{i}")
        return text, ",".join(notes)

    return f(grid(10))


def case_ragged_built_from_a_grown_list(function):
    @function
    def f(xs):
        rows = [tf.range(x) for x in xs if x > 0]
        return tf.ragged.stack(rows)

    return f(ints(2, 0, 3))


def case_unstack_and_shape_after_a_mask(function):
    @function
    def f(x):
        kept = x[x > 0]
        return (
            [v * 2 for v in tf.unstack(kept)],
            kept.shape.as_list(),
            tuple(kept.shape),
            str(kept.shape),
            kept.shape == (2,),
        )

    return f(floats(1, -1, 2)), f(floats(1, 1, 2))


def case_squeeze_of_a_dynamic_size(function):
    @function
    def f(x):
        index = tf.squeeze(tf.where(x > 0))
        if len(index.shape) == 0:
            return "one"
        return index.ndim

    return f(floats(1, -1)), f(floats(1, 1))


def case_shuffled_dataset_made_inside_differs_each_call(function):
    @function
    def f(x):
        return tf.stack(list(tf.data.Dataset.from_tensor_slices(x).shuffle(20)))

    tf.random.set_seed(1)
    return len({tuple(f(tf.range(20)).numpy()) for _ in range(4)})


def case_average_meter_with_a_string_form(function):
    class Meter:
        def __init__(self, name, fmt=":.2f"):
            self.name, self.fmt, self.sum, self.count, self.avg = name, fmt, 0, 0, 0

        def update(self, v, n=1):
            self.val = v
            self.sum += v * n
            self.count += n
            self.avg = self.sum / self.count

        def __str__(self):
            return ("{name} {val" + self.fmt + "} ({avg" + self.fmt + "})").format(**self.__dict__)

    meter = Meter("loss")

    @function
    def f(x, step):
        meter.update(tf.reduce_mean(x).numpy().item(), x.shape[0])
        if step % 3 == 0:
            print("\t".join([str(step), str(meter)]), meter)

    for i in range(12):
        f(grid(3, seed=i), i)
    return meter.avg, meter.count


def hazard_filtered_items_of_a_grown_list_changed(function):
    @function
    def f(xs):
        rows = [{"n": x} for x in xs if x > 0]
        for r in [r for r in rows if r["n"] > 1]:
            r["n"] = r["n"] * 0
        return rows

    return f(ints(1, -1, 3))
