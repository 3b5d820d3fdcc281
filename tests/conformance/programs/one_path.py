"""Programs that raise an exception, or change a library's object, on only one path."""

import collections
import functools
import io
import sys
import traceback

import tensorflow as tf


def calls(function, body):
    f = function(body)
    return [f(tf.constant(v)) for v in (1, -1, 2)]


def case_exception_keeps_its_context(function):
    def body(x):
        try:
            try:
                if x > 0:
                    raise KeyError(int(x))
            except KeyError:
                raise ValueError("second")  # noqa: B904
        except ValueError as error:
            return repr(error.__context__), error.__cause__

    return calls(function, body)


def case_os_error_keeps_its_file_name(function):
    def body(x):
        try:
            if x > 0:
                raise OSError(2, "not there", "weights.npy")
        except FileNotFoundError as error:
            return error.args, error.filename, str(error)

    return calls(function, body)


def case_handler_asks_for_its_exception(function):
    log = io.StringIO()

    def body(x):
        try:
            if x > 0:
                raise KeyError(int(x))
        except KeyError:
            traceback.print_exc(limit=0, file=log)
            return sys.exc_info()[0].__name__, sys.exception().args, traceback.format_exc(limit=0)
        return sys.exception()

    return calls(function, body), log.getvalue()


def case_cached_property_first_read_in_a_branch(function):
    def body(x):
        computed = []

        class Lazy:
            @functools.cached_property
            def value(self):
                computed.append(1)
                return x * 2

        lazy = Lazy()
        if x > 0:
            print(int(lazy.value))
        return lazy.value, len(computed)

    return calls(function, body)


def case_key_deleted_from_an_outside_library_mapping(function):
    mapping = collections.UserDict({1: "a", 2: "b"})

    def body(x):
        if x > 0:
            del mapping[int(x)]

    calls(function, body)
    return dict(mapping)


def hazard_item_of_a_library_container_set_in_a_branch(function):
    def body(x):
        mapping = collections.UserDict()
        if x > 0:
            mapping["a"] = 2
        return len(mapping)

    return calls(function, body)


def hazard_own_cache_filled_in_a_branch(function):
    def body(x):
        computed = []
        remembered = functools.cache(lambda key: computed.append(key))
        if x > 0:
            remembered(1)
        remembered(1)
        return len(computed)

    return calls(function, body)


def hazard_dict_grows_in_its_own_loop_on_one_path(function):
    def body(x):
        found = {"a": 1, "b": 2}
        for key in found:
            if x > 0:
                found[key * 2] = 0
                break
        return len(found)

    return calls(function, body)


def hazard_list_is_an_alias_on_one_path(function):
    def body(x):
        first = [1]
        second = first if x > 0 else [2]
        return first is second

    return calls(function, body)
