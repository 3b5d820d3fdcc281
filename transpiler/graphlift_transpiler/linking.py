"""Finish compiled code: put the operators in, give it the user's names, and mark it as converted."""

from dataclasses import dataclass
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType
from typing import Any, NamedTuple

from graphlift_transpiler.conversion import PLACEHOLDER, Conversion
from graphlift_transpiler.scaffold import all_code, is_class_body, renamed

ASYNC_FLAGS = CO_COROUTINE | CO_ASYNC_GENERATOR


@dataclass(frozen=True, eq=False)
class Converted:
    """The last constant of all converted code. A function's leads back to the code it was made from."""

    original: CodeType | None = None


_BLOCK = Converted()


def is_converted(code: CodeType) -> bool:
    """Whether `code` is a converted function, or a block of one."""
    constants = code.co_consts
    return bool(constants) and type(constants[-1]) is Converted


class _Owner(NamedTuple):
    """The user's function or class that some code lies in."""

    name: str
    qualname: str
    compiled_qualname: str  # That of the innermost scope around the code, be it a block.
    converts_lambdas: bool = True
    converts_defs: bool = True


def link(compiled: CodeType, original: CodeType, conversion: Conversion, operators: object) -> CodeType:
    owner = _Owner(original.co_name, original.co_qualname, compiled.co_qualname)
    linker = _Linker(original, conversion, operators)
    constants = [*linker.constants(compiled, owner), Converted(original)]
    return renamed(compiled, owner.name, owner.qualname, constants)


class _Linker:
    def __init__(self, original: CodeType, conversion: Conversion, operators: object) -> None:
        self.conversion = conversion
        self.operators = operators
        self.originals: dict[tuple[str, int], CodeType | None] = {}
        for code in all_code(original)[1:]:
            key = code.co_name, code.co_firstlineno
            self.originals[key] = None if key in self.originals else code  # Two lambdas may share a line.

    def constants(self, code: CodeType, owner: _Owner) -> list[Any]:
        owner = owner._replace(compiled_qualname=code.co_qualname) if not _is_type_scope(code) else owner
        return [self.constant(constant, owner) for constant in code.co_consts]

    def constant(self, value: Any, owner: _Owner) -> Any:
        if not isinstance(value, CodeType):
            return self.operators if type(value) is str and value == PLACEHOLDER else value
        if role := self.block_role(value, owner):
            constants = [*self.constants(value, owner), _BLOCK]
            return renamed(value, owner.name, f"{owner.qualname}.<{role}>", constants)
        return self.users_code(value, owner)

    def block_role(self, code: CodeType, owner: _Owner) -> str | None:
        name = code.co_name
        if name == "<lambda>":
            is_users = not owner.converts_lambdas or code.co_flags & CO_GENERATOR or _only_calls_run(code)
            return None if is_users else "expression"
        is_block = name in self.conversion.generated_names and name not in self.conversion.lifted_lambdas
        return name if is_block else None

    def users_code(self, code: CodeType, owner: _Owner) -> CodeType:
        name = "<lambda>" if code.co_name in self.conversion.lifted_lambdas else code.co_name
        qualname = code.co_qualname
        if qualname.startswith(owner.compiled_qualname + "."):  # It does not if it was declared global.
            path = qualname.removeprefix(owner.compiled_qualname).removesuffix(code.co_name)
            qualname = owner.qualname + path + name
        if _is_type_scope(code):
            return renamed(code, name, qualname, self.constants(code, owner._replace(converts_lambdas=False)))
        if is_class_body(code):
            inside = _Owner(name, qualname, code.co_qualname, False, owner.converts_defs)
            return renamed(code, name, qualname, self.constants(code, inside))

        if name == "<lambda>":
            converted = owner.converts_lambdas and not code.co_flags & CO_GENERATOR
        else:
            converted = owner.converts_defs and name.isidentifier() and not code.co_flags & ASYNC_FLAGS
        constants = self.constants(code, _Owner(name, qualname, code.co_qualname, converted, converted))
        if converted:
            constants.append(Converted(self.originals.get((name, code.co_firstlineno))))
        return renamed(code, name, qualname, constants)


def _only_calls_run(code: CodeType) -> bool:
    """Whether a lambda is `lambda ...: gl.run(...)`, as the user's become and generated ones never are."""
    return code.co_names == ("run",) and PLACEHOLDER in code.co_consts


def _is_type_scope(code: CodeType) -> bool:
    """Whether `code` is the hidden scope of a definition's type parameters, which qualified names skip."""
    return code.co_name.startswith("<generic parameters")
