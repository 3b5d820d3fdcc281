"""Views and operators of a dict whose keys, or their order, a tensor decides."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NoReturn

from graphlift.staging.context import refusal


def are_equal(left: dict[Any, Any], right: dict[Any, Any], /) -> bool:
    same = (key in right and (id(value) == id(right[key]) or value == right[key]) for key, value in left.items())
    is_ordered = isinstance(left, OrderedDict) and isinstance(right, OrderedDict)
    return (list(left) == list(right) if is_ordered else len(left) == len(right)) and all(same)


def union(left: dict[Any, Any], right: dict[Any, Any], /) -> dict[Any, Any]:
    both = left.copy()
    both.update(right)
    return both


class View:
    def __init__(self, mapping: dict[Any, Any], name: str) -> None:
        self.mapping, self.name = mapping, name

    def __iter__(self) -> Iterator[Any]:
        for key in self.mapping:
            if self.name == "keys":
                yield key
            else:
                yield self.mapping[key] if self.name == "values" else (key, self.mapping[key])

    def __len__(self) -> int:
        return len(self.mapping)

    def __contains__(self, item: Any) -> bool:
        return item in (self.mapping if self.name == "keys" else iter(self))

    def __repr__(self) -> str:
        return f"dict_{self.name}({list(self)})"


def _refuse(*args: Any) -> NoReturn:
    raise refusal("a tensor decides the keys of this dict, so its view is no set", "Test each key with `in`.")


for _name in "eq ne lt le gt ge and or sub xor rand ror rsub rxor".split():
    setattr(View, f"__{_name}__", _refuse)
