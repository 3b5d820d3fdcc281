"""Give one spelling to a private variable that the user spells both ways."""

import ast

from graphlift_transpiler import tree


def unify_private_names(root: ast.AST, names: set[str], enclosing_class: str | None) -> None:
    """In class `C`, `__x` and `_C__x` are one variable, and the analyses go by spelling.

    `names` are all those in `root`. Private names spelled in one way only are left for the compiler.
    """
    private = {name for name in names if name.startswith("__") and not name.endswith("__")}
    if not private:
        return

    def spelling(name: str, owner: str | None) -> str:
        mangled = f"_{(owner or '').lstrip('_')}{name}"
        return mangled if owner and name in private and mangled in names else name

    pending = [(root, enclosing_class)]
    for node, owner in pending:
        if isinstance(node, ast.Name):
            node.id = spelling(node.id, owner)
        elif isinstance(node, ast.arg):
            node.arg = spelling(node.arg, owner)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [spelling(name, owner) for name in node.names]
        for child in tree.children(node):
            in_body = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            pending.append((child, vars(node)["name"] if in_body else owner))
