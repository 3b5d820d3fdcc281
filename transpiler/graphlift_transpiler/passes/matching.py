"""Turn `match` into `if`, so that tensors in subjects and guards stage like any other condition."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.passes.rewriter import Rewriter

# Builds an expression anew for each use, since later passes change nodes in place. Reading a part of the
# subject again, which the language allows, needs no temporaries that a tensor condition would have to merge.
Part = Callable[[], ast.expr]


def lower_matches(function: Function) -> list[ast.stmt]:
    """
    match point:                    subject = point
        case (0, y):                if gl.is_sequence(subject) and len(subject) == 2 and subject[0] == 0:
            ...                         y = subject[1]
                                        ...
        case n if n > 0:            elif gl.captured(n := subject) and n > 0:
            ...                         ...
    """
    return _Matches(function).rewrite() if function.conversion.has(ast.Match) else function.node.body


@dataclass
class _Match:
    """What a pattern asks of its subject, and what it then binds."""

    tests: list[ast.expr] = field(default_factory=list)
    captures: dict[str, Part] = field(default_factory=dict)


def _all_of(tests: list[ast.expr], at: ast.AST) -> ast.expr:
    if len(tests) > 1:
        return tree.place(ast.BoolOp(ast.And(), tests), at)
    return tests[0] if tests else tree.constant(True, at)


def _compare(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.expr:
    return tree.place(ast.Compare(left, [operator], [right]), right)


def _item(container: Part, key: Part) -> ast.expr:
    index = key()
    return tree.place(ast.Subscript(container(), index, tree.LOAD), index)


class _Matches(Rewriter):
    def visit_Match(self, node: ast.Match) -> Any:
        self.descend(node)
        subject = self.gl.fresh_name("subject")
        rest: list[ast.stmt] = []
        for case in reversed(node.cases):
            at = case.pattern
            found = self.match(case.pattern, partial(tree.load, subject, at), _Match())
            bindings = [(tree.store(name, at), part()) for name, part in found.captures.items()]
            body = case.body
            if case.guard is None:
                body = [*(tree.assign(*binding) for binding in bindings), *body]
            else:
                if bindings:  # Python binds them before the guard, and keeps them if it fails.
                    walruses = [tree.place(ast.NamedExpr(*binding), at) for binding in bindings]
                    found.tests.append(self.gl.apply("captured", at, *walruses))
                found.tests.append(case.guard)
            rest = [tree.place(ast.If(_all_of(found.tests, at), body, rest), at)] if found.tests else body
        return [tree.assign(tree.store(subject, node.subject), node.subject), *rest]

    def match(self, pattern: ast.pattern, subject: Part, found: _Match) -> _Match:
        match pattern:
            case ast.MatchValue(value):
                found.tests.append(_compare(subject(), ast.Eq(), tree.clone(value)))
            case ast.MatchSingleton(singleton):
                found.tests.append(_compare(subject(), ast.Is(), tree.constant(singleton, pattern)))
            case ast.MatchAs(inner, name):
                if inner:
                    self.match(inner, subject, found)
                if name:
                    found.captures[name] = subject
            case ast.MatchOr():
                self.match_alternatives(pattern, subject, found)
            case ast.MatchSequence():
                self.match_sequence(pattern, subject, found)
            case ast.MatchMapping():
                self.match_mapping(pattern, subject, found)
            case ast.MatchClass():
                self.match_class(pattern, subject, found)
        return found

    def match_alternatives(self, pattern: ast.MatchOr, subject: Part, found: _Match) -> None:
        def options() -> list[_Match]:
            return [self.match(option, subject, _Match()) for option in pattern.patterns]

        def captured(name: str) -> ast.expr:
            *earlier, last = options()
            value = last.captures[name]()
            for option in reversed(earlier):
                choice = ast.IfExp(_all_of(option.tests, pattern), option.captures[name](), value)
                value = tree.place(choice, pattern)
            return value

        matches = options()
        tests = [_all_of(option.tests, pattern) for option in matches]
        found.tests.append(tree.place(ast.BoolOp(ast.Or(), tests), pattern))
        found.captures.update({name: partial(captured, name) for name in matches[0].captures})

    def match_sequence(self, pattern: ast.MatchSequence, subject: Part, found: _Match) -> None:
        def number(value: int) -> ast.expr:
            return tree.constant(value, pattern)

        def length() -> ast.expr:
            return self.builtin("len", pattern, subject())

        def from_end(distance: int) -> ast.expr:  # A sequence need not take negative indices.
            return tree.place(ast.BinOp(length(), ast.Sub(), number(distance)), pattern)

        size = len(pattern.patterns)
        star = next((i for i, item in enumerate(pattern.patterns) if isinstance(item, ast.MatchStar)), size)
        found.tests.append(self.gl.wrap("is_sequence", subject()))
        if star == size:
            found.tests.append(_compare(length(), ast.Eq(), number(size)))
        elif size > 1:
            found.tests.append(_compare(length(), ast.GtE(), number(size - 1)))
        for index, item in enumerate(pattern.patterns):
            if not isinstance(item, ast.MatchStar):
                position = partial(number, index) if index < star else partial(from_end, size - index)
                self.match(item, partial(_item, subject, position), found)
            elif item.name:
                found.captures[item.name] = lambda: self.gl.apply(
                    "starred_items", pattern, subject(), number(star), number(size - star - 1)
                )

    def match_mapping(self, pattern: ast.MatchMapping, subject: Part, found: _Match) -> None:
        def with_keys(operator: str) -> ast.expr:
            return self.gl.apply(operator, pattern, subject(), *map(tree.clone, pattern.keys))

        found.tests.append(with_keys("is_mapping_with"))
        for key, item in zip(pattern.keys, pattern.patterns):
            self.match(item, partial(_item, subject, partial(tree.clone, key)), found)
        if pattern.rest:
            found.captures[pattern.rest] = partial(with_keys, "other_items")

    def match_class(self, pattern: ast.MatchClass, subject: Part, found: _Match) -> None:
        def with_fields(operator: str, *fields: int | str) -> ast.expr:
            constants = [tree.constant(field, pattern) for field in fields]
            return self.gl.apply(operator, pattern, subject(), tree.clone(pattern.cls), *constants)

        found.tests.append(self.builtin("isinstance", pattern, subject(), tree.clone(pattern.cls)))
        fields: list[int | str] = [*range(len(pattern.patterns)), *pattern.kwd_attrs]
        if fields:
            found.tests.append(with_fields("has_fields", *fields))
        for key, item in zip(fields, pattern.patterns + pattern.kwd_patterns):
            self.match(item, partial(with_fields, "field_of", key), found)

    def builtin(self, name: str, at: ast.AST, *args: ast.expr) -> ast.expr:
        """Call a builtin by way of the operators, where none of the user's names can hide it."""
        return tree.call(self.gl.wrap("call", self.gl.operator(f"builtin_{name}", at)), args, at)
