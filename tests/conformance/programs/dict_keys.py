"""Programs in which tensors decide which keys a dict has, or their order."""

import collections
import copy
import dataclasses
import json

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def case_branches_add_keys_in_different_orders(function):
    @function
    def f(x):
        d = {}
        if x[0] > 0:
            d["a"] = x
            d["b"] = x * 2
        else:
            d["b"] = x * 3
            d["a"] = x * 4
        return tf.stack(list(d.values()))

    return f(floats(1)), f(floats(-1))


def case_default_added_after_another_key(function):
    @function
    def f(x):
        d = {}
        if x[0] > 0:
            d["a"] = x
        d["b"] = x * 2
        d.setdefault("a", x * 5)
        return tf.stack(list(d.values()))

    return f(floats(1)), f(floats(-1))


def case_keys_in_the_order_that_a_loop_meets_them(function):
    @function
    def f(xs):
        d = {}
        for x in xs:
            if x > 0:
                d["pos"] = d.get("pos", 0.0) + x
            else:
                d["neg"] = d.get("neg", 0.0) + x
        print(d.keys())
        return list(d)

    return f(floats(1, -1)), f(floats(-1, 1))


def case_key_moved_to_the_end_in_a_branch(function):
    @function
    def f(x):
        d = {"a": x, "b": x * 2}
        if x[0] > 0:
            d["a"] = d.pop("a")
        return list(d)

    return f(floats(1)), f(floats(-1))


def case_key_of_an_outside_dict_moved_to_the_end(function):
    d = {"a": 1, "b": 2}

    @function
    def f(x, k):
        d[k] = d.pop(k)
        return x

    f(floats(1), "a")
    o = [list(d)]
    f(floats(1), "b")
    o.append(list(d))
    f(floats(1), "a")
    return o + [list(d)]


def case_removal_not_taken_leaves_the_order(function):
    @function
    def f(x):
        d = {"a": x, "b": x * 2, "c": x * 3}
        if x[0] > 0:
            del d["a"]
        print(d)
        return list(d), list(d.copy()), list(dict(d)), list(copy.deepcopy(d)), d

    r = f(floats(1)), f(floats(-1))
    return r, [list(x[-1]) for x in r]


def case_counts_are_returned_in_order(function):
    @function
    def f(xs):
        d = {}
        for x in xs:
            k = "pos" if x > 0 else "neg" if x < 0 else "zero"
            d[k] = d.get(k, 0) + 1
        return d, sum(d.values()), {k: v / len(xs) for k, v in d.items()}, sorted(d.items())

    r = [f(floats(*v)) for v in [(1, -1, 0), (0, -1, 1), (-1, -1, 0)]]
    return r, [(list(a), list(c)) for a, b, c, _ in r]


def case_many_totals_in_one_order(function):
    @function
    def f(xs):
        d = {}
        for x in xs:
            if x < 0:
                continue
            for i in range(12):
                d[f"m{i}"] = d.get(f"m{i}", 0.0) + x * i
        return {k: v / 2 for k, v in d.items()}

    r = [f(floats(*v)) for v in [(1, -1, 2), (-1, -1, -1)]]
    return r, [list(x) for x in r]


def case_outside_dict_gains_keys_in_order(function):
    d = {"z": 0}

    @function
    def f(xs):
        for x in xs:
            if x > 0:
                d["p"] = 1
            else:
                d["n"] = 2

    o = []
    for v in [(1, -1), (-1, 1), (-1, -1), (-1, 1)]:
        f(floats(*v))
        o.append(list(d))
        d.pop("p", 0)
        d.pop("n", 0)
    return o


def case_tracing_a_removal_leaves_an_outside_order(function):
    d = {"a": 1, "b": 2, "c": 3}

    @function
    def f(x):
        if x[0] > 0:
            d.pop("a", None)

    f(floats(-1))
    o = [list(d)]
    f(floats(1))
    return o, list(d)


def case_outside_dict_cleared_and_filled(function):
    d = {}

    @function
    def f(x):
        d.clear()
        d["a"] = x
        d["b"] = x

    o = []
    for _ in range(3):
        d.clear()
        d.update(b=floats(0), a=floats(0))
        f(floats(1))
        o.append(list(d))
    return o


def case_reordered_dict_leaves_a_branch(function):
    def g(x):
        d = {}
        if x[0] > 1:
            d["a"] = 1
            d["b"] = 2
        else:
            d["b"] = 3
            d["a"] = 4
        return d

    @function
    def f(x):
        d = g(x) if x[0] > 0 else {}
        d["c"] = 5
        return list(d.items())

    return f(floats(2)), f(floats(0.5)), f(floats(-1))


def hazard_many_keys_reordered(function):
    @function
    def f(xs):
        d = {}
        for x in xs:
            for k in range(8):
                if x == k:
                    d[k] = 1
        return list(d)

    a = f(tf.constant([1, 3, 5]))
    print(a)
    return a, f(tf.constant([5, 3, 1]))


def case_many_keys_that_stay_in_order(function):
    @function
    def f(xs):
        d = {}
        for x in xs:
            for k in range(8):
                if x == k:
                    d[k] = 1
        return list(d)

    return f(tf.constant([1, 3, 5]))


def case_order_survives_unpacking_and_union(function):
    @function
    def f(x):
        d = {}
        if x[0] > 1:
            d["a"] = 1
            d["b"] = 2
        else:
            d["b"] = 3
            d["a"] = 4
        return list({**d}), list(d | {"c": 1})

    return f(floats(2)), f(floats(0.5))


def case_lists_grouped_under_conditions(function):
    @function
    def f(xs):
        d = collections.defaultdict(list)
        e = {}
        for x in xs:
            if x > 0:
                d["pos"].append(x)
                e.setdefault("pos", []).append(x)
            else:
                d["neg"].append(x)
                e.setdefault("neg", []).append(x)
        return {k: tf.reduce_sum(v) for k, v in d.items()}, list(d), e

    return f(floats(1, -1, 2)), f(floats(-1, 1, -2)), f(floats(1, 1, 1))


def case_views_are_used_more_than_once(function):
    @function
    def f(x):
        d = {"a": x}
        if x[0] > 0:
            d["b"] = x * 2
        v = d.values()
        k = d.keys()
        print(k, f"{d.items()}")
        return len(v), sum(v), sum(v), "b" in k, sorted(k), dict(d.items()), tf.add_n(list(v)), max(v), [*k]

    return f(floats(1)), f(floats(-1))


def hazard_view_compared_with_a_set(function):
    @function
    def f(x):
        d = {"a": x}
        if x[0] > 0:
            d["b"] = x * 2
        return d.keys() == {"a"}

    return f(floats(1)), f(floats(-1))


def case_missing_key_in_a_comparison(function):
    @function
    def f(x):
        d = {"a": 1}
        if x[0] > 0:
            d["b"] = 2
        return d == {"a": 1}

    return f(floats(1)), f(floats(-1))


def case_truth_of_a_dict_that_may_be_empty(function):
    @function
    def f(x):
        d = {}
        if x[0] > 0:
            d["b"] = 2
        return bool(d), bool(d.keys()), (1 if d else 0)

    return f(floats(1)), f(floats(-1))


def case_missing_key_overrides_nothing(function):
    def g(**k):
        return len(k)

    @function
    def f(x):
        d = {}
        if x[0] > 0:
            d["b"] = 2
        return {"b": 1, **d}, {"b": 7} | d, g(**d)

    return f(floats(1)), f(floats(-1))


def case_missing_keyword_takes_its_default(function):
    def g(b=5):
        return b

    @function
    def f(x):
        d = {}
        if x[0] > 0:
            d["b"] = 2
        return g(**d)

    return f(floats(1)), f(floats(-1))


def case_library_does_not_see_a_missing_key(function):
    @function
    def f(x):
        d = {"a": x}
        if x[0] > 0:
            d["b"] = x
        return len(tf.nest.flatten(d))

    return f(floats(1)), f(floats(-1))


def case_operators_on_a_returned_dict(function):
    def g(x):
        d = {"a": 1}
        if x[0] > 0:
            d["b"] = 2
        return d

    @function
    def f(x):
        return g(x) == {"a": 1}, {"b": 0} | g(x), g(x) != g(x)

    return f(floats(1)), f(floats(-1))


def case_totals_of_a_loop_used_as_a_whole(function):
    @dataclasses.dataclass
    class R:
        a: float = 0.0
        b: float = 0.0
        c: float = 0.0
        d: float = 0.0
        e: float = 0.0

    @function
    def f(xs):
        t = {}
        for x in xs:
            for k in "abcde":
                t[k] = t.get(k, 0.0) + x
        return (
            tf.nest.map_structure(lambda v: v / 2, t),
            R(**t),
            {**t, "n": 1},
            dict(t, z=1),
            dict(**t),
            json.dumps({k: float(v) for k, v in t.items()}),
        )

    return [f(tf.ones(n)) for n in range(1, 8)]
