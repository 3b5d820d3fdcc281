"""Python values that a tensor decides, in places where Python looks at them for itself."""

import collections
import copy
import dataclasses
import functools
import json
import operator
import types

import tensorflow as tf


def calls(function, body):
    f = function(body)
    return [f(tf.constant([v, 2 * v, 3], tf.float32)) for v in (1, -1, 2, -3)]


def optional_key(x):
    found = {"a": 1}
    if x[0] > 0:
        found["b"] = 2
    return found


def either_order(x, kind):
    found = kind()
    for key in "ab" if x[0] > 0 else "ba":
        found[key] = 1
    return found


def optional_attribute(x):
    found = types.SimpleNamespace(a=1)
    if x[0] > 0:
        found.b = 2
    return found


def pair_or_triple(x):
    return (1, 2) if x[0] > 0 else (1, 2, 3)


def words(x):
    return f"{int(x[0])} a".split()


def case_dicts_compared_inside_containers(function):
    def body(x):
        d = optional_key(x)
        return [d] == [{"a": 1}], d in [{"a": 1}], {"k": d} == {"k": {"a": 1}}, operator.eq(d, {"a": 1})

    return calls(function, body)


def case_dicts_given_to_the_standard_library(function):
    def body(x):
        d = optional_key(x)
        joined = functools.reduce(operator.or_, [{"b": 0}, d])
        return joined, collections.ChainMap(d, {"b": 9})["b"], isinstance(d.keys(), collections.abc.KeysView)

    return calls(function, body)


def case_counter_with_an_optional_key(function):
    def body(x):
        counts = collections.Counter(a=1)
        if x[0] > 0:
            counts["b"] += 2
        return counts.most_common(), counts.total()

    return calls(function, body)


def case_order_of_dict_subclasses(function):
    class Own(dict):
        pass

    def body(x):
        ordered = either_order(x, collections.OrderedDict)
        return ordered == collections.OrderedDict(a=1, b=1), str(either_order(x, Own))

    return calls(function, body)


def hazard_namespace_with_an_optional_attribute_compared(function):
    return calls(function, lambda x: optional_attribute(x) == types.SimpleNamespace(a=1))


def case_match_on_a_sequence_of_either_length(function):
    def body(x):
        match pair_or_triple(x):
            case (a, b):
                return a + b
            case (a, *rest):
                return rest

    return calls(function, body)


def case_match_on_a_grown_list(function):
    def body(x):
        match [int(v) for v in x if v > 0]:
            case [only]:
                return only
            case [first, *middle, last]:
                return first, middle, last

    return calls(function, body)


def case_match_on_optional_keys_and_attributes(function):
    def body(x):
        match optional_key(x) if x[0] < 2 else None, optional_attribute(-x):
            case {"b": value, **rest}, _:
                return value, rest
            case {"a": value}, types.SimpleNamespace(b=other):
                return value, other
            case None, _:
                return "none"

    return calls(function, body)


def case_starred_target_of_either_length(function):
    def body(x):
        first, *rest = pair_or_triple(x)
        return first, rest

    return calls(function, body)


def case_range_as_a_value(function):
    def body(x):
        steps = range(abs(int(x[0])))
        chosen = steps if x[1] > 0 else range(int(x[0]), 0)
        return chosen, f"{steps}", list(steps[1:]), steps[-1], steps.index(0), steps == range(1)

    return calls(function, body)


def case_class_and_attributes_of_computed_values(function):
    def body(x):
        values = int(x[0]), words(x), range(int(x[0])), x.numpy()
        loaded = json.loads(f'{{"k": {int(x[0])}}}')
        return [value.__class__.__name__ for value in values], hasattr(loaded, "keys"), getattr(loaded, "shape", 0)

    return calls(function, body)


def case_copies_of_a_list_that_python_computes(function):
    def body(x):
        original = words(x)
        shallow, deep = copy.copy(original), copy.deepcopy({"words": original})
        shallow *= 2
        deep["words"].append("z")
        return original, shallow, deep

    return calls(function, body)


def changing_lists(function, body):
    f = function(body)
    return [f([i] * (i % 3 + 1)) for i in range(9)]


def case_error_that_only_some_lists_cause(function):
    def body(items):
        try:
            return str(items[1])
        except IndexError as error:
            return str(error)

    return changing_lists(function, body)


def case_copies_of_a_changing_list(function):
    def body(items):
        shallow, deep = copy.copy(items), copy.deepcopy(items)
        shallow *= 2
        deep.append(0)
        return str(items), shallow, deep

    return changing_lists(function, body)


def case_changing_list_read_after_a_change(function):
    def body(items):
        if len(items) > 2:
            items.append(-1)
        return str(items), len(items), sum(items)

    return changing_lists(function, body)


def case_changing_list_walked_and_printed(function):
    def body(items):
        first, *_ = items
        return first, items.count(first), [*items], str(items), json.dumps(items)

    return changing_lists(function, body)


def case_parsed_containers_are_changed_and_read(function):
    @function
    def f(text):
        record, numbers = json.loads(text), list(json.loads(text)["all"])
        record["seen"] = True
        record["all"].append(0)
        numbers[0] = -1
        return str(record), len(record), tf.constant(numbers), record

    return [f(json.dumps({"all": [i] * 70})) for i in range(7)]


def case_attribute_deleted_twice(function):
    def body(x):
        holder = optional_attribute(x)
        try:
            del holder.b
        except AttributeError:
            return "gone"
        return vars(holder)

    return calls(function, body)


def case_dataclass_initialised_again(function):
    @dataclasses.dataclass
    class Meter:
        count: int = 0

    meter = Meter()

    def body(x):
        meter.count += 1
        if x[0] < 0:
            meter.__init__()
        return meter.count

    return calls(function, body), meter.count


def case_object_written_through_vars_and_returned_early(function):
    def body(x):
        holder = types.SimpleNamespace(a=1)
        if x[0] > 0:
            vars(holder)["a"] = 2
            return holder
        holder.a = 3
        return vars(holder)

    return [getattr(result, "__dict__", result) for result in calls(function, body)]
