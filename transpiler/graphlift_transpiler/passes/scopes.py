"""Declare where each block's variables live."""

import ast

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function


def declare_variables(function: Function) -> list[ast.stmt]:
    """
    def body():                     def body():
                                        y: object
        def if_body():                  def if_body():
                                            nonlocal y
            half = x / 2                    half = x / 2
            y = half * half                 y = half * half
        gl.if_(x > 0, if_body)          gl.if_(x > 0, if_body)
        return y                        return y

    The annotation gives `y` a home without giving it a value.
    """
    _declare(function, function.node, function.variables, function.free - {"__class__"}, function.names.globals)
    return function.node.body


def _declare(
    function: Function, node: ast.FunctionDef, owned: set[str], visible: set[str], globals_: set[str]
) -> set[str]:
    """Add the declarations to `node` and the blocks in it. Returns the names it needs from further out."""
    gl = function.conversion
    parameters = tree.parameter_names(node)
    owned = owned | parameters
    globals_ = globals_ - owned
    names = function.names_of(node.body)
    shared = names.binds - owned - gl.generated_names
    if function.names.frame_builtins:  # `eval` and its like see only the variables that their block mentions.
        visible = set() if node.name in gl.lifted_lambdas else visible
        shared |= visible - owned
        visible = (visible | owned) - gl.generated_names

    needed = names.used | shared
    for block in names.nested_blocks:
        needed |= _declare(function, block, set(gl.blocks[block].owned), visible, globals_)

    declarations: list[ast.stmt] = []
    if declared_global := globals_ if node is function.node else shared & globals_:
        declarations.append(ast.Global(sorted(declared_global)))
    if shared - globals_:
        declarations.append(ast.Nonlocal(sorted(shared - globals_)))
    at = tree.start_of(node)
    for name in sorted((needed & owned) - names.binds - parameters):
        declarations.append(ast.AnnAssign(tree.store(name, at), tree.load("object", at), None, 1))
    docstring, body = tree.split_docstring(node.body)
    node.body = [*docstring, *(tree.place(declaration, at) for declaration in declarations), *body]
    return needed - owned
