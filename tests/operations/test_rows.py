"""Every row against eager, on edge values."""

import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.operations import RULES, Uncompilable, can_fail
from operations.cases import FAMILIES
from operations.rig import Outcome, compiled, fault, same
from operations.samples import ROWS, f16, f32, i32, i64, normal

CASES = {family.__name__: list(family()) for family in FAMILIES}
EVERY_CASE = [case for cases in CASES.values() for case in cases]


def test_every_row_has_a_case():
    # Each constant argument of a case goes through the row for Const, which has no eager form of its own.
    assert {case.name for case in EVERY_CASE} | {"Const"} == set(RULES)


@pytest.mark.parametrize("family", CASES)
def test_rows_agree_with_eager(family):
    cases = CASES[family]
    faults = [f"{case}: {found}" for case, outcome in zip(cases, compiled(cases)) if (found := fault(case, *outcome))]
    assert not faults, "\n".join(faults)


def test_what_raises_is_known_to_be_fallible():
    operations = [case.traced() for case in EVERY_CASE if case.outcome is Outcome.RAISES]
    assert [op.type for op in operations if not can_fail(op.type, op.inputs)] == []


def checks_of(case):
    """The checks that the row asks for."""
    op, checks = case.traced(), []
    with op.graph.as_default():
        RULES[op.type](op, op.inputs, checks.append)
    return checks


@pytest.mark.parametrize(
    "case",
    [
        same("GatherV2", params=ROWS, indices=[0, 6], axis=0),
        same("GatherNd", params=ROWS, indices=[[3, 3]]),
        same("FloorDiv", x=i32([7]), y=2),
        same("Pow", x=i32([7]), y=2),
        same("RealDiv", x=ROWS, y=ROWS),
        same("Cast", x=i64([7]), DstT=tf.int32),
        same("SparseSoftmaxCrossEntropyWithLogits", features=ROWS[:2], labels=[0, 3]),
    ],
    ids=str,
)
def test_nothing_is_checked_that_constants_or_types_prove(case):
    assert checks_of(case) == []


@pytest.mark.parametrize(
    "case",
    [
        same("Cumsum", x=ROWS, axis=i32(0)),
        same("ConcatV2", values=[ROWS, ROWS], axis=i32(0)),
        same("ReverseV2", tensor=ROWS, axis=i32([0])),
        same("Slice", input=ROWS, begin=i32([0, 1]), size=[1, 1]),
        same("TopKV2", input=ROWS, k=i32(2)),
        same("TopKV2", input=ROWS, k=2, sorted=False),
        same("Cumsum", x=f16([1, 2]), axis=0),
        same("InvertPermutation", x=i32([1, 0])),
        same("DynamicStitch", indices=[i32([0])], data=[f32([1])]),
        same("Cholesky", input=np.complex64([[1]])),
        same("StatelessRandomUniform", shape=i32([2]), seed=[1, 2]),
        same("StatelessMultinomial", logits=normal(64, 1000), num_samples=1, seed=[1, 2]),
    ],
    ids=str,
)
def test_uses_that_would_recompile_or_differ_are_refused(case):
    with pytest.raises(Uncompilable):
        checks_of(case)
