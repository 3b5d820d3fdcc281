"""The rows of the table, by subject. To teach graphlift a function, add a row to one of these modules."""

from graphlift.operators.overloads import (
    arithmetic,
    attributes,
    eager_only,
    folds,
    iteration,
    mappings,
    mathematics,
    sampling,
    sequences,
    subscripts,
    tensorflow,
    text,
    typechecks,
)

__all__ = [
    "arithmetic",
    "attributes",
    "eager_only",
    "folds",
    "iteration",
    "mappings",
    "mathematics",
    "sampling",
    "sequences",
    "subscripts",
    "tensorflow",
    "text",
    "typechecks",
]
