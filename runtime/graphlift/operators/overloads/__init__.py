"""The rows of the table, by subject. To teach graphlift a function, add a row to one of these modules."""

from graphlift.operators.overloads import (
    arithmetic,
    attributes,
    distribute,
    folds,
    iteration,
    keras,
    mappings,
    mathematics,
    resources,
    sampling,
    sequences,
    subscripts,
    tapes,
    tensorflow,
    text,
    typechecks,
)

__all__ = [
    "arithmetic",
    "attributes",
    "distribute",
    "folds",
    "iteration",
    "keras",
    "mappings",
    "mathematics",
    "resources",
    "sampling",
    "sequences",
    "subscripts",
    "tapes",
    "tensorflow",
    "text",
    "typechecks",
]
