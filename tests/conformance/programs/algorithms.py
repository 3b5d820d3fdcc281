"""Textbook algorithms, written as one would write them without a graph in mind."""

import collections
import functools
import itertools
import math

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def attempt(f, *args):
    try:
        return f(*args)
    except (ArithmeticError, LookupError, ValueError, StopIteration, TypeError) as error:
        return type(error).__name__


def case_breadth_first_search_with_a_deque(function):
    @function
    def distances(adjacency, source):
        size = adjacency.shape[0]
        distance = [-1] * size
        distance[source] = 0
        queue = collections.deque([source])
        while queue:
            node = queue.popleft()
            for other in tf.range(size):
                if adjacency[node, other] and distance[other] < 0:
                    distance[other] = distance[node] + 1
                    queue.append(other)
        return distance

    edges = tf.constant([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 1, 0]]) > 0
    return [distances(edges, source) for source in ints(0, 3)]


def case_worklist_grows_while_it_is_walked(function):
    @function
    def halvings(n):
        work = [n]
        for item in work:
            if item > 1:
                work.append(item // 2)
        return work

    return [halvings(n) for n in ints(20, 1)]


def case_insertion_sort_in_place(function):
    @function
    def sort(xs):
        items = list(xs)
        for i in range(1, len(items)):
            j = i
            while j > 0 and items[j - 1] > items[j]:
                items[j - 1], items[j] = items[j], items[j - 1]
                j -= 1
        return tf.stack(items)

    return [sort(xs) for xs in (floats(3, 1, 2, 0), floats(1, 2, 3, 4))]


def case_edit_distance_with_rows_of_lists(function):
    @function(input_signature=[tf.TensorSpec([None], tf.int32)] * 2)
    def distance(a, b):
        previous = list(range(len(b) + 1))
        for i, x in enumerate(a, 1):
            current = [i]
            for j, y in enumerate(b, 1):
                current.append(min(previous[j] + 1, current[-1] + 1, previous[j - 1] + int(x != y)))
            previous = current
        return previous[-1]

    return [distance(ints(1, 2, 3, 4), b) for b in (ints(1, 3, 4), ints(), ints(4, 3, 2, 1))]


def case_euclid_on_python_integers(function):
    @function
    def gcd(a, b):
        a, b = int(a), int(b)
        while b:
            a, b = b, a % b
        return a

    results = [gcd(*ints(a, b)) for a, b in [(48, 18), (-7, 21), (5, 0)]]
    return results, [type(result).__name__ for result in results]


def case_factorial_beyond_32_bits(function):
    @function
    def factorial(n):
        return math.prod(range(1, n + 1))

    return [factorial(n) for n in ints(0, 5, 20)]


def hazard_factorial_beyond_64_bits(function):
    @function
    def factorial(n):
        total = 1
        for k in range(2, n + 1):
            total *= k
        return total

    return [str(factorial(n)) for n in ints(5, 25)]


def case_prime_factors(function):
    @function
    def factors(n):
        found, divisor = [], 2
        while divisor * divisor <= n:
            while n % divisor == 0:
                found.append(divisor)
                n //= divisor
            divisor += 1
        if n > 1:
            found.append(int(n))
        return found

    return [factors(n) for n in ints(360, 97, 1)]


def case_run_length_encoding(function):
    @function
    def encode(xs):
        runs = []
        for x in xs:
            if runs and runs[-1][0] == x:
                runs[-1] = (x, runs[-1][1] + 1)
            else:
                runs.append((x, 1))
        return runs

    return [encode(xs) for xs in (ints(7, 7, 2, 2, 2, 7), ints(1, 2, 3, 4, 5, 6))]


def case_sliding_window_with_a_bounded_deque(function):
    @function
    def smoothed(xs):
        window, out = collections.deque(maxlen=3), []
        for x in xs:
            window.append(x)
            out.append(sum(window) / len(window))
        return tf.stack(out)

    return smoothed(floats(3, 6, 9, 0, 3))


def case_slices_of_a_grown_list(function):
    @function
    def parts(n):
        squares = [i * i for i in range(n)]
        return squares[-2:], squares[:2], squares[::-1], squares[1:-1:2], squares + [0], squares == []

    return [parts(n) for n in ints(6, 1, 0)]


def case_argmax_with_a_key(function):
    @function
    def extremes(xs):
        best = max(range(len(xs)), key=lambda i: xs[i])
        return best, min(xs, key=abs), max((x for x in xs if x < 0), default=-99.0)

    return [extremes(xs) for xs in (floats(1, 9, -3), floats(4, 2, 3))]


def case_max_of_nothing_is_a_value_error(function):
    @function
    def largest_negative(xs):
        return max(x for x in xs if x < 0)

    return [attempt(largest_negative, xs) for xs in (floats(1, -9, -3), floats(4, 2, 3))]


def case_next_of_a_generator_expression(function):
    @function
    def first_above(xs, limit):
        return next((i for i, x in enumerate(xs) if x > limit), None)

    return [first_above(floats(1, 5, 9), limit) for limit in floats(0, 6, 20)]


def case_sorting_pairs_by_score(function):
    @function
    def ranked(scores):
        pairs = sorted(zip(scores, ["a", "b", "c"]), key=lambda pair: pair[0], reverse=True)
        return [name for _, name in pairs], pairs[0][0]

    return [ranked(scores) for scores in (floats(1, 3, 2), floats(5, 5, 9))]


def case_sorting_a_grown_list(function):
    @function
    def median_of_positives(xs):
        kept = sorted(x for x in xs if x > 0)
        return kept[len(kept) // 2]

    return [attempt(median_of_positives, xs) for xs in (floats(5, -1, 2, 9), floats(-1, -1, -1, -1))]


def case_reduce_map_and_filter(function):
    @function
    def product_of_odd_squares(xs):
        return functools.reduce(lambda a, b: a * b, map(tf.square, filter(lambda x: x % 2, xs)), 1)

    return [product_of_odd_squares(xs) for xs in (ints(1, 2, 3, 5), ints(2, 4, 6, 8))]


def case_count_until_converged(function):
    @function
    def terms_needed(ratio):
        term = tf.constant(1.0)
        for n in itertools.count(1):
            term *= ratio
            if term < 1e-3:
                return n

    return [terms_needed(ratio) for ratio in floats(0.5, 0.0001, 0.9)]
