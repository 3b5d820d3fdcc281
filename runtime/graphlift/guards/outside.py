"""The boundary between a trace and the objects that exist without it.

Every value that crosses it inwards is guarded or made an input, and every write across it is remembered,
to be repeated after each call.
"""

import builtins
import copy
import operator
import types
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import tensorflow as tf

from graphlift.guards.admission import ATOMS, Mode, Source, is_table, rule_for
from graphlift.guards.describe import describe
from graphlift.guards.draws import Draws
from graphlift.guards.history import History, Observer
from graphlift.guards.hosts import Hosts
from graphlift.guards.inputs import Inputs
from graphlift.guards.library_objects import LibraryObjects
from graphlift.guards.program import Guard, Program
from graphlift.guards.stacked_lists import as_rows
from graphlift.libraries import is_user_class
from graphlift.staging.forms import is_same
from graphlift.staging.graphs import Traced
from graphlift.staging.journal import Journal
from graphlift.staging.key_order import Rank
from graphlift.staging.places import Attribute, Cell, Contents, Global, Item, Place, Tail
from graphlift.staging.speculation import Retrace, Speculation
from graphlift.staging.structures import attribute_names, is_record
from graphlift.staging.values import MISSING


def _values(table: Any) -> Any:
    return table.values() if isinstance(table, dict) else table


def _has_same_values(table: Any, expected: Any) -> bool:
    return any(all(map(test, _values(table), _values(expected))) for test in (operator.is_, is_same))


class Outside:
    def __init__(self, graph: Any, journal: Journal, speculation: Speculation, history: History, draws: Draws) -> None:
        self.program, self.observer, self.speculation = Program(), Observer(history), speculation
        self.inputs = Inputs(graph, self.program, self.observer, speculation)
        self.hosts = Hosts(self, draws)
        self.library = LibraryObjects(self)
        self.has_inputs = isinstance(graph, Traced)
        """Whether the graph is ours, so that inputs can be added to it."""
        self._journal = journal
        self._objects: dict[int, tuple[Source, Any, Any]] = {}
        """For each outside object: its source, itself, and what the code sees in its place."""
        self._admitted: dict[str, Any] = {}
        self._logs: set[int] = set()
        self._instances: dict[int, Any] = {}
        self._keys: dict[int, list[Any]] = {}
        self._apart: dict[Hashable, list[Source]] = defaultdict(list)
        self._known: set[Place] = set()
        self._read_whole: set[int] = set()
        self._replaced: dict[Place, tuple[Any, Any]] = {}
        self._written: dict[Place, Any] = {}
        """What each written place held before, or `self` if that is not guarded."""
        self._tails: dict[int, tuple[Any, list[Any]]] = {}

    def owns(self, value: Any) -> bool:
        return id(value) in self._objects

    def source_of(self, value: Any) -> Source:
        return self._objects[id(value)][0]

    def objects(self, identities: Iterable[int]) -> list[Any]:
        return [self._objects[identity][1] for identity in identities if identity in self._objects]

    def guard(self, source: Source, condition: str, value: Any) -> None:
        self.program.guard(condition, source.expression, Guard(source.name, describe(value)))

    def guard_member(self, module: types.ModuleType, name: str) -> None:
        """A library's function may be patched, as tests do."""
        constant, value = self.program.constant, vars(module)[name]
        source = Source(f"{constant(vars(module))}[{name!r}]", f"{module.__name__}.{name}")
        if source.expression not in self._admitted:
            self._admitted[source.expression] = value
            self.guard(source, f"{source.expression} is {constant(value)}", value)

    def guard_table(self, source: Source, table: Any) -> None:
        """`==` alone would take 1 for 1.0, and 0.0 for -0.0."""
        found, expected = source.expression, self.program.constant(copy.copy(table))
        self.guard(source, f"{found} == {expected}", table)
        if any(isinstance(value, int | float | np.number) for value in _values(table)):
            self.guard(source, f"{self.program.constant(_has_same_values)}({found}, {expected})", table)

    def admit(self, source: Source, value: Any) -> Any:
        """Guard a value from outside, and return what the code should see."""
        source = replace(source, expression=self.program.bind(source.expression))
        if known := self._objects.get(id(value)):
            if known[2] is value or source.mode is not Mode.FIXED:
                self.program.guard(
                    f"{source.expression} is {known[0].expression}",
                    source.expression,
                    Guard(source.name, f"the same object as `{known[0].name}`"),
                )
                return known[2]
        return rule_for(value)(self, source, value)

    def admit_once(self, source: Source, value: Any) -> Any:
        if source.expression not in self._admitted:
            self._admitted[source.expression] = self.admit(source, value)
        return self._admitted[source.expression]

    def register(self, source: Source, value: Any, stand_in: Any = MISSING) -> Any:
        stand_in = value if stand_in is MISSING else stand_in
        self._objects.setdefault(id(value), (source, value, stand_in))
        if isinstance(value, dict):
            self._keys[id(value)] = list(value)
        if is_user_class(type(value)):
            self.register_class(type(value))
        return stand_in

    def hold(self, value: Any, name: str) -> None:
        """Take in an object that the trace came upon inside a library, by its identity."""
        if not self.owns(value):
            source = Source(self.program.weak(value), name)
            self.register(source, value)
            if isinstance(value, types.FunctionType):
                self.open_function(source, value)

    def register_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if is_user_class(base) and not self.owns(base):
                self._objects[id(base)] = Source(self.program.constant(base), base.__name__), base, base

    def open_function(self, source: Source, function: types.FunctionType) -> None:
        for index, (name, cell) in enumerate(zip(function.__code__.co_freevars, function.__closure__ or ())):
            expression = f"{source.expression}.__closure__[{index}]"
            if not self.owns(cell):
                self.register(Source(expression, name), cell)
            elif self.source_of(cell).expression != expression:
                self.guard(Source(expression, name), f"{expression} is {self.source_of(cell).expression}", cell)
        for part in "__defaults__", "__kwdefaults__":
            if defaults := getattr(function, part):
                self.admit(source.part(f".{part}", Mode.FIXED), defaults)
                self.use(defaults if isinstance(defaults, dict) else None)

    def original_code(self, function: types.FunctionType) -> types.CodeType:
        return self.library.adopted.get(function, function.__code__)

    def keep_apart(self, source: Source, group: Any) -> None:
        """Objects that were distinct must stay so, or a write or a gradient would miss an alias."""
        self._apart[group].append(source)

    def is_replaced_or_written(self, place: Place) -> bool:
        return place in self._replaced or place in self._written

    def read(self, place: Place, mode: Mode | None = None) -> Any:
        """What `place` holds, guarded if it is outside."""
        if isinstance(place, Global) and not self.owns(place.owner):
            self._objects[id(place.owner)] = (
                Source(self.program.constant(place.owner), ""),
                place.owner,
                place.owner,
            )
        if place not in self._known and self.owns(place.owner) and not isinstance(place, Rank):
            self._check_unlogged(place.owner)
            self._known.add(place)
            if attribute := self._as_attribute(place):
                return self.read(attribute)
            value = place.get()
            if isinstance(place, Contents):
                self._replace(place, value, self._admit_contents(place.owner))
            elif value is MISSING and isinstance(place, Global):
                self._guard_builtin(place)
            else:
                source = self._source_of_place(place, value)
                self._replace(place, value, self.admit(replace(source, mode=mode or source.mode), value))
        return place.get()

    def _guard_builtin(self, place: Global) -> None:
        """A name that its module lacks may yet be defined there, and the builtin behind it may be patched."""
        namespace, name = self.source_of(place.owner).expression, self.program.constant(place.key)
        self.guard(Source(f"{namespace}[{name}]", place.key), f"{name} not in {namespace}", MISSING)
        if place.key in vars(builtins):
            self.guard_member(builtins, place.key)

    def attributes_of(self, owner: Any) -> dict[str, Any]:
        """`vars(owner)`, whose entries are the same places as its attributes."""
        self._instances[id(vars(owner))] = owner
        self.admit(self.source_of(owner).part(".__dict__", Mode.FIXED), vars(owner))
        self._keys[id(vars(owner))] = [
            key for key in vars(owner) if self._journal.original(Attribute(owner, key)) is not MISSING
        ]
        return cast(dict[str, Any], vars(owner))

    def _as_attribute(self, place: Place) -> Attribute | None:
        owner = self._instances.get(id(place.owner))
        return None if owner is None else Attribute(owner, place.key)

    def _replace(self, place: Place, value: Any, stand_in: Any) -> None:
        # The stand-in goes into the object itself, where native operators and libraries find it too.
        if not place.holds(stand_in):
            self._replaced[place] = value, stand_in
            place.set(stand_in)
            self._journal.commit(place)

    def _source_of_place(self, place: Place, value: Any) -> Source:
        owner, constant = self.source_of(place.owner), self.program.constant
        key = self.hosts.express(place.key)
        if value is MISSING or isinstance(place.owner, defaultdict):
            expression = f"{constant(type(place))}({owner.expression}, {key}).get()"
            if isinstance(place, Attribute) and not place.slot() and hasattr(place.owner, "__dict__"):
                expression = f"{owner.expression}.__dict__.get({key}, {constant(MISSING)})"
        elif isinstance(place, Cell):
            expression = f"{owner.expression}.cell_contents"
        elif isinstance(place, Attribute):
            expression = (
                f"getattr({owner.expression}, {key})" if place.slot() else f"{owner.expression}.__dict__[{key}]"
            )
        else:
            is_plain = not is_user_class(type(place.owner))
            expression = f"{owner.expression}[{key}]" if is_plain else f"dict.__getitem__({owner.expression}, {key})"
        return Source(expression, place.label(owner.name), owner.mode)

    def _admit_contents(self, owner: Any) -> list[Any]:
        source, items = self.source_of(owner), list(owner)
        if id(owner) in self._tails:
            raise Retrace(("tail", source.name))
        if isinstance(owner, set) or is_table(items):
            self.guard_table(source, owner)
            for item in items if isinstance(owner, set) else ():
                if is_user_class(type(item)):
                    self.hold(item, f"an item of {source.name}")
            return items
        if (rows := as_rows(self, source, items)) is not None:
            return [rows]
        self.guard(source, f"len({source.expression}) == {len(items)}", owner)
        return [self.admit(source.part(f"[{index}]"), item) for index, item in enumerate(items)]

    def read_all(self, value: Any) -> None:
        """Guard everything that an outside container or record holds directly."""
        if not self.owns(value) or id(value) in self._read_whole or isinstance(value, type):
            return
        self._read_whole.add(id(value))
        self._check_unlogged(value)
        if isinstance(value, list | deque | set):
            self.read(Contents(value))
        elif isinstance(value, dict) and id(value) in self._keys:
            self._read_dict(value)
        if is_record(type(value)):
            source = self.source_of(value)
            names = [
                name for name in attribute_names(value) if self._journal.original(Attribute(value, name)) is not MISSING
            ]
            if hasattr(value, "__dict__") and not any(place.owner is value for place in self._written):
                self.guard(source, f"len({source.expression}.__dict__) == {len(vars(value))}", value)
            for name in names:
                self.read(Attribute(value, name))

    def _read_dict(self, value: dict[Any, Any]) -> None:
        source, keys = self.source_of(value), self._keys[id(value)]
        if is_table(value.values()) and not any(place.owner is value for place in self._known):
            self.guard_table(source, value)
        if all(isinstance(key, ATOMS) for key in keys):
            self.guard(source, f"list({source.expression}) == {self.program.constant(keys)}", value)
        else:
            self.admit(Source(f"tuple({source.expression})", f"the keys of {source.name}", Mode.FIXED), tuple(keys))
        if not is_table(value.values()) or any(place.owner is value for place in self._known):
            for key in keys:
                self.read(Item(value, key))

    def use(self, value: Any, seen: set[int] | None = None) -> None:
        """Guard all that code we cannot see might read of `value`, and convert what it might call."""
        seen = set() if seen is None else seen
        if isinstance(value, (*ATOMS, tf.Tensor, type, types.ModuleType)) or id(value) in seen:
            return
        seen.add(id(value))
        self.read_all(value)
        self.library.use(value)
        children = [
            *(value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple | deque) else ())
        ]
        if is_record(type(value)):
            children += [Attribute(value, name).get() for name in attribute_names(value)]
        for child in children:
            self.use(child, seen)

    def will_write(self, place: Place) -> None:
        if isinstance(place, Global):
            self.read(place)
        if self.owns(place.owner):
            self._check_unlogged(place.owner)
            # A write that may not happen leaves the old value, which is then a result like any other.
            if self._journal.is_conditional or isinstance(place, Contents):
                self.read(place)
            self._written.setdefault(place, place.get() if place in self._known else self)
            self._known.update([place, self._as_attribute(place) or place])
            if isinstance(place, Contents):
                self.observer.history.logs.add(self.source_of(place.owner).name)

    def commit(self, place: Place) -> None:
        self._replaced.pop(place, None)

    def tail(self, owner: Any, create: bool = False) -> list[Any] | None:
        """The items appended to an outside list whose earlier items the trace has not read."""
        if not self.owns(owner) or Contents(owner) in self._known:
            return None
        if ("tail", self.source_of(owner).name) in self.speculation.withdrawn or is_user_class(type(owner)):
            self.read_all(owner)
            return None
        return (self._tails.setdefault if create else self._tails.get)(id(owner), (owner, []))[1]

    def take_as_log(self, mapping: Any) -> bool:
        """Whether entries can be added to an outside dict as effects, with keys that no guard has to know."""
        if not self.owns(mapping) or ("log", self.source_of(mapping).name) in self.speculation.withdrawn:
            return False
        if id(mapping) in self._read_whole or any(place.owner is mapping for place in self._known):
            return False
        self._logs.add(id(mapping))
        return True

    def _check_unlogged(self, owner: Any) -> None:
        if id(owner) in self._logs:
            raise Retrace(("log", self.source_of(owner).name))

    def is_tail(self, value: Any) -> bool:
        return any(value is tail for _, tail in self._tails.values())

    def is_untouched(self, owner: Any) -> bool:
        """Whether an outside sequence is as it was before the call, with none of its items guarded."""
        return self.owns(owner) and Contents(owner) not in self._known and id(owner) not in self._tails

    def is_fixed_table(self, value: Any) -> bool:
        """Whether `value` is a long outside list or dict of plain values, which the trace has not changed."""
        if not isinstance(value, list | dict) or not self.owns(value) or id(value) in self._tails:
            return False
        return is_table(_values(value)) and not any(place.owner is value for place in self._written)

    def stored(self) -> Iterable[Any]:
        """The trace's own objects that outside objects now hold."""
        return [*(place.get() for place in self._written), *(tail for _, tail in self._tails.values())]

    def changed(self) -> list[Place]:
        places = [place for place, before in self._written.items() if before is self or not place.holds(before)]
        return [*places, *(Tail(owner) for owner, tail in self._tails.values() if tail)]

    def names_among(self, places: Sequence[Place]) -> list[Place]:
        return [place for place in places if isinstance(place, Cell | Global)]

    def writes(self, places: Sequence[Place]) -> tuple[Any, ...]:
        """What `write_back` needs to give `places` their present values."""
        return tuple(
            (
                type(place),
                place.owner,
                place.key,
                self._tails[id(place.owner)][1] if isinstance(place, Tail) else place.get(),
            )
            for place in places
        )

    def finish_guards(self) -> None:
        self.library.guard()
        for group, sources in self._apart.items():
            found = [source.expression for source in sources]
            if len(found) > 1:
                distinct = f"len({{{', '.join(f'id({x})' for x in found)}}}) == {len(found)}"
                condition = " is not ".join(found) if len(found) == 2 else distinct
                self.program.guard(
                    condition, "None", Guard(", ".join(source.name for source in sources), "distinct objects")
                )

    def restore(self) -> None:
        """Put back what the stand-ins replaced, unless another thread has since written there."""
        for place, (value, stand_in) in self._replaced.items():
            if place.holds(stand_in):
                place.set(value)
        self.library.restore()

    def argument_for(self, placeholder: tf.Tensor) -> Any:
        pairs = zip(self.inputs.placeholders, self.inputs.values)
        return next((value for known, value in pairs if known is placeholder), None)
