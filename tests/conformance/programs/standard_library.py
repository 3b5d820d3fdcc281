"""Iterators, heaps, sets and sorting, on items that tensors decide."""

import contextvars
import dataclasses
import functools
import heapq
import itertools
import operator

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def case_accumulate_pairwise_and_takewhile(function):
    @function
    def f(xs):
        return (
            list(itertools.accumulate(x for x in xs if x > 0)),
            [b - a for a, b in itertools.pairwise(xs)],
            list(itertools.takewhile(lambda v: v > 0, xs)),
        )

    return f(floats(1, 5, -2, 3))


def case_dropwhile_product_and_starmap(function):
    @function
    def f(xs, n):
        a = list(itertools.dropwhile(lambda v: v > 0, xs))
        b = [x * y for x, y in zip(xs, itertools.cycle([1.0, -1.0]))]
        c = [i * j for i, j in itertools.product(range(n), range(2))]
        d = list(itertools.chain.from_iterable([x, x] for x in xs if x > 1))
        e = list(itertools.starmap(operator.mul, zip(xs, xs)))
        return a, b, c, d, e

    return f(floats(1, 5, -2, 3), tf.constant(2))


def case_islice_and_repeat_with_tensor_bounds(function):
    @function
    def f(xs, n):
        a = list(itertools.islice(xs, 1, n))
        b = [x for x in itertools.repeat(xs[0], n)]
        return a, b

    return f(floats(1, 5, -2, 3), tf.constant(3))


def case_compress_and_filterfalse(function):
    @function
    def f(xs):
        return list(itertools.compress(xs, xs > 0)), list(itertools.filterfalse(lambda v: v > 0, xs))

    return f(floats(1, 5, -2, 3))


def case_heap_keeps_the_largest(function):
    @function
    def f(xs):
        h = []
        for x in xs:
            heapq.heappush(h, x)
            if len(h) > 2:
                heapq.heappop(h)
        return sorted(h)

    return f(floats(1, 5, -2, 3))


def case_remove_the_best_each_time(function):
    @function
    def f(xs):
        left = list(range(4))
        order = []
        while left:
            b = max(left, key=lambda i: xs[i])
            left.remove(b)
            order.append(b)
        return order

    return f(floats(1, 5, -2, 3))


def case_visited_set_ends_a_walk(function):
    @function
    def f(nxt):
        seen = set()
        i = 0
        while i not in seen:
            seen.add(i)
            i = int(nxt[i])
        return len(seen), i

    return f(tf.constant([1, 2, 3, 1]))


def case_delete_a_slice_of_a_grown_list(function):
    @function
    def f(xs):
        o = []
        for x in xs:
            o.append(x)
            if len(o) > 2:
                del o[0]
            if x < 0:
                del o[:-1]
        return o

    return f(floats(1, 5, -2, 3, 4, 5))


def case_sort_grown_pairs(function):
    @function
    def f(x):
        c = []
        for i, v in enumerate(x):
            if v > 0:
                c.append((v // 1, i))
        return sorted(c, reverse=True), sorted(c, key=lambda p: (-p[0], p[1]))

    return f(floats(1, 3, -1, 1.5, 3.2, 7))


def case_sort_pairs_that_hold_vectors(function):
    @function
    def f(x):
        c = [(tf.reduce_sum(v), v) for v in x if v[0] > 0]
        c.sort()
        return c

    return f(tf.constant([[3.0, 1], [-1, 0], [1, 1]]))


def case_shortest_paths(function):
    @function
    def shortest(weights):
        heap, done, order = [(0.0, 0)], set(), []
        while heap:
            distance, node = heapq.heappop(heap)
            if node in done:
                continue
            done.add(node)
            order.append((node, distance))
            for other in range(len(weights)):
                if weights[node, other] > 0 and other not in done:
                    heapq.heappush(heap, (distance + float(weights[node, other]), other))
        return order, done

    w = tf.constant([[0.0, 4, 1, 0], [0, 0, 0, 1], [0, 2, 0, 7], [0, 0, 0, 0]])
    return shortest(w), shortest(tf.transpose(w))


def case_repeated_bigrams(function):
    @function
    def repeats(tokens):
        seen, count = set(), 0
        for a, b in itertools.pairwise(tokens):
            gram = (int(a), int(b))
            count += gram in seen
            seen.add(gram)
        print(seen, isinstance(seen, set))
        return count, sorted(seen)

    return repeats(tf.constant([1, 2, 1, 2, 3, 1, 2]))


def case_set_changed_under_a_tensor_condition(function):
    @function
    def keep(overlap):
        suppressed, kept = set(), []
        for i in range(4):
            if i in suppressed:
                continue
            kept.append(i)
            for j in range(i + 1, 4):
                if overlap[i, j] > 0.5:
                    suppressed.add(j)
        return kept

    return keep(tf.constant([[1, 0.6, 0, 0], [0, 1, 0.9, 0], [0, 0, 1, 0.7], [0, 0, 0, 1]]))


def hazard_order_of_a_staged_set(function):
    @function
    def f(xs):
        s = set()
        for x in xs:
            s.add(int(x))
        return list(s), s | {1}

    return f(tf.constant([9, 3, 9, 1]))


def case_tuples_compare_in_order(function):
    @function
    def f(a, b):
        best = (0.0, 0)
        for i, (x, y) in enumerate(zip(a, b)):
            if (float(x), i) > best:
                best = (float(x), i)
        return best, (a[0], a[1]) <= (b[0], b[1]), max((x, i) for i, x in enumerate(a)), (1, 2) < (1, 3), [1] == (1,)

    return f(floats(1, 3, 3), floats(1, 2, 9))


def case_heapify_then_pop(function):
    @function
    def f(xs):
        h = list(xs)
        heapq.heapify(h)
        a = list(h)
        return a, [heapq.heappop(h) for _ in range(3)], heapq.heappushpop(h, xs[0]), h

    return f(floats(5, 1, 4, 1, 7, 3))


def case_ordered_dataclass(function):
    @dataclasses.dataclass(order=True)
    class H:
        s: float
        i: int

    @function
    def f(xs):
        b = max(H(x, i) for i, x in enumerate(xs))
        return b.s, b.i

    return f(floats(5, 9, 4))


def case_cached_functions_hold_real_tensors(function):
    @functools.cache
    def settings(name):
        return {"weights": tf.ones(2) * len(name), "shape": (1, 2)}

    class Masks:
        made = 0

        @functools.lru_cache  # noqa: B019
        def causal(self, size):
            self.made += 1
            return tf.linalg.band_part(tf.ones([size, size]), -1, 0)

    masks = Masks()

    @function
    def f(x):
        @functools.cache
        def doubled(times):
            return x if times == 0 else doubled(times - 1) * 2

        chosen = settings("ab")
        return masks.causal(len(x)) @ doubled(2), tf.reshape(chosen["weights"], chosen["shape"])

    return [f(tf.ones([size, 1])) for size in (2, 3, 2)], masks.causal(2), masks.made, settings("ab")


def case_context_variable_set_after_a_print(function):
    level = contextvars.ContextVar("level", default=1)

    @function
    def f(x):
        print(x)
        level.set(5)

    f(floats(1))
    return level.get()


def case_starred_targets_of_a_grown_list(function):
    @function
    def f(xs):
        first, *middle, last = [x for x in xs if x > 0]
        return first, middle, last

    results = [f(floats(1, -1, 2, 3, 4)), f(floats(1, -1, 2, -3, -4))]
    try:
        f(floats(1, -1, -2, -3, -4))
    except ValueError:
        results.append("too few")
    return results


def case_formatted_text_as_a_template(function):
    @function
    def f(seconds):
        return f"{int(seconds) // 60:02d} %5.1f" % seconds

    return f(tf.constant(125.46))
