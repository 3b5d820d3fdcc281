"""From a function's code object to its converted code object, or to its converted source."""

import ast
from inspect import CO_GENERATOR
from types import CodeType

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.conversion import Conversion
from graphlift_transpiler.linking import ASYNC_FLAGS, is_converted, link
from graphlift_transpiler.pipeline import as_def, convert_tree, operators_alias, run_passes
from graphlift_transpiler.private_names import unify_private_names
from graphlift_transpiler.scaffold import compile_like, enclosing_class
from graphlift_transpiler.source import Globals, find_definition


def convert_code(code: CodeType, operators: object, *, module_globals: Globals = None, push: bool = False) -> CodeType:
    """Convert the code of a `def` or lambda into code that calls `operators`.

    The result has the same signature, names and free variables, so it can take the place of `code` in a
    function. With `push`, a generator becomes a plain function that hands its values to `operators.yield_`;
    if that generator was already converted, the result may have fewer free variables. Other converted
    code, and `async def`, is returned as it is.

    Raises `SourceUnavailable` if the source is missing, or is not what `code` was compiled from.
    """
    pushes_converted = is_converted(code) and push and bool(code.co_flags & CO_GENERATOR)
    if pushes_converted:
        code = code.co_consts[-1].original
    elif is_converted(code) or code.co_flags & ASYNC_FLAGS:
        return code
    found = find_definition(code, module_globals)
    assert not isinstance(found, ast.AsyncFunctionDef)
    node = as_def(found)
    conversion = Conversion(node, alias=None)
    unify_private_names(node, conversion.users_names, enclosing_class(code.co_qualname))
    function = Function(node, conversion, code.co_freevars, push)
    if "super" in (module_globals or ()):  # The module's own `super` must get no extra arguments.
        for each in function.with_nested():
            each.in_class = False
    if pushes_converted:  # Its free variables may be those of a converted function.
        function.maybe_unbound = function.free
    list(run_passes(function))
    if code.co_freevars and not pushes_converted:
        # Keeps a free variable that only an annotation used.
        docstring, body = tree.split_docstring(node.body)
        node.body = [*docstring, tree.place(ast.Nonlocal(list(code.co_freevars)), node), *body]
    return link(compile_like(node, code), code, conversion, operators)


def function_source(code: CodeType, module_globals: Globals = None) -> str:
    """The converted source of a `def` or lambda, as a `def` that expects the operators as `gl`."""
    if is_converted(code):
        code = code.co_consts[-1].original or code
    node = find_definition(code, module_globals)
    return ast.unparse(convert_tree(node, operators_alias([node]), code.co_freevars))
