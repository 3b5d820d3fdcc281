"""Which names a block reads and writes. Plain assignments pass no operator, so its bytecode says."""

import dis
import functools
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType

import tensorflow as tf

from graphlift.libraries import library_of
from graphlift.staging.places import Cell, Global, Place

_CELL_READS = {dis.opmap[name] for name in dis.opmap if name.startswith("LOAD") and name.endswith("DEREF")}
_CELL_WRITES = {dis.opmap["STORE_DEREF"], dis.opmap["DELETE_DEREF"]}
_GLOBAL_READ = dis.opmap["LOAD_GLOBAL"]
_GLOBAL_WRITES = {dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"]}


@dataclass(frozen=True)
class Names:
    cells: tuple[str, ...]
    globals: tuple[str, ...]

    def places(self, function: FunctionType) -> list[Place]:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        return [
            *(Cell(cells[name], name) for name in self.cells if name in cells),
            *(Global(function.__globals__, name) for name in self.globals),
        ]


@functools.lru_cache(maxsize=4096)
def _scan(code: CodeType) -> tuple[Names, Names]:
    # `dis.get_instructions` takes ten times as long, on every first call.
    cells = (
        *code.co_varnames,
        *(n for n in code.co_cellvars if n not in code.co_varnames),
        *code.co_freevars,
    )
    found: list[dict[str, None]] = [{}, {}, {}, {}]
    argument = 0
    for opcode, byte in zip(code.co_code[::2], code.co_code[1::2]):
        argument |= byte
        if opcode in _CELL_READS:
            found[0][cells[argument]] = None
        elif opcode == _GLOBAL_READ:
            found[1][code.co_names[argument >> 1]] = None
        elif opcode in _CELL_WRITES:
            found[2][cells[argument]] = None
        elif opcode in _GLOBAL_WRITES:
            found[3][code.co_names[argument]] = None
        argument = argument << 8 if opcode == dis.EXTENDED_ARG else 0
    return Names(tuple(found[0]), tuple(found[1])), Names(tuple(found[2]), tuple(found[3]))


@functools.lru_cache(maxsize=4096)
def _imported(code: CodeType) -> list[tuple[str, str]]:
    """The module and the name of each `from module import name`."""
    found, module = [], ""
    instructions = list(dis.get_instructions(code)) if dis.opmap["IMPORT_FROM"] in code.co_code[::2] else []
    for index, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            level = [earlier.argval for earlier in instructions[:index] if earlier.opname == "LOAD_CONST"][-2]
            module = "." * level + instruction.argval
        elif instruction.opname == "IMPORT_FROM":
            found.append((module, instruction.argval))
    return found


def imported_places(function: FunctionType) -> Iterator[Place]:
    """The globals of the user's other modules that `function` imports."""
    for name, member in _imported(function.__code__):
        try:
            with tf.init_scope():
                module = importlib.import_module(name, function.__globals__.get("__package__"))
        except ImportError:
            continue  # The statement itself reports that, if it is reached.
        if library_of(module.__name__) is None:
            yield Global(vars(module), member)


def names_used(code: CodeType, written: bool, nested: bool = False) -> Names:
    """The names that `code` reads or writes, with those of the code nested in it if asked."""
    own = _scan(code)[written]
    inner = [names_used(c, written, True) for c in code.co_consts if isinstance(c, CodeType)] if nested else []
    if not inner:
        return own
    return Names(
        tuple(dict.fromkeys(name for names in (own, *inner) for name in names.cells)),
        tuple(dict.fromkeys(name for names in (own, *inner) for name in names.globals)),
    )
