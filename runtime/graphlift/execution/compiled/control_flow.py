"""Lowers branches, loops and calls, threading the state through them."""

import functools
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence

import tensorflow as tf

from graphlift.execution.compiled import loops
from graphlift.execution.compiled.dataflow import Loop, Op, Slot, Tensor, choose, known, parameter
from graphlift.execution.compiled.lowering import FUEL, OK, Blocked, Handler, Lowering, Unreachable
from graphlift.execution.compiled.source import CALLS, CASES, IFS, WHILES
from graphlift.execution.compiled.values import (
    Filler,
    Form,
    ListForm,
    Value,
    assemble,
    form_of,
    join,
    leaf_specs,
    leaves_of,
)
from graphlift.execution.operations import Uncompilable

Arm = Callable[[], list[Value]]
MOST_WIDENINGS = 8


def _branch(lowering: Lowering, test: Tensor, then: Arm, orelse: Arm) -> list[Value]:
    if (decided := known(test)) is not None:
        return then() if decided else orelse()
    before, outcomes, failures = lowering.state, {}, []
    avoidable = Unreachable if lowering.is_strict else Blocked
    lowering.branch_depth += 1
    try:
        for side, arm in ((True, then), (False, orelse)):
            lowering.state = dict(before)
            try:
                outcomes[side] = arm(), lowering.state
            except avoidable as failure:
                failures.append(failure)
                lowering.avoided = lowering.avoided if isinstance(failure, Unreachable) else failure
    finally:
        lowering.branch_depth -= 1
    if not outcomes:
        raise min(failures, key=lambda failure: isinstance(failure, Unreachable))
    if failures:
        # Bet that the other arm is never taken.
        side, (results, lowering.state) = outcomes.popitem()
        lowering.require(test if side else tf.logical_not(test))
        return results
    (then_results, then_state), (else_results, else_state) = outcomes.values()
    select = functools.partial(choose, object(), test)

    def merge(a: Value, b: Value) -> Value:
        if a is b:
            return a
        form = join(form_of(a), form_of(b))
        return assemble(form, map(select, leaves_of(a, form), leaves_of(b, form)), a)

    lowering.state = {key: merge(then_state[key], else_state[key]) for key in before}
    return list(map(merge, then_results, else_results))


def _if(lowering: Lowering, op: Op, test: Value, *inputs: Value) -> list[Value]:
    test = test.value if isinstance(test, Filler) else test
    if not isinstance(test, tf.Tensor) or test.dtype != tf.bool or test.shape.rank:
        raise Uncompilable("its condition is not a scalar boolean")
    then, orelse = (functools.partial(lowering.run, graph, inputs) for graph in lowering.source.called[op])
    return _branch(lowering, test, then, orelse)


def _case(lowering: Lowering, op: Op, index: Tensor, *inputs: Value) -> list[Value]:
    arms = [functools.partial(lowering.run, graph, inputs) for graph in lowering.source.called[op]]

    def starting_at(first: int) -> Arm:
        if first == len(arms) - 1:
            return arms[first]
        return lambda: _branch(lowering, tf.equal(index, first), arms[first], starting_at(first + 1))

    return starting_at(0)()


def _call(lowering: Lowering, op: Op, *inputs: Value) -> list[Value]:
    return lowering.run(lowering.source.called[op][0], inputs)


def _while(lowering: Lowering, op: Op, *inputs: Value) -> list[Value]:
    """Lowers the body until the forms of the carried values stop widening."""
    source, before = lowering.source, dict(lowering.state)
    test_graph, body = source.called[op]
    if any(inner in source.effects and inner.type != "Assert" for inner in source.live_ops(test_graph)):
        raise Uncompilable("its condition has effects")
    # Positions among the inputs, and keys of the state, are carried alike.
    first: dict[Hashable, Value] = {**dict(enumerate(inputs)), **before}
    changing = [i for i, t in enumerate(body.inputs) if source.is_live(t) and not source.passes_through(body, i)]
    written = lowering.written.setdefault(op, [])
    forms: dict[Hashable, Form] = {key: form_of(first[key]) for key in (OK, FUEL, *changing, *written)}

    def enter(leaves: Sequence[Tensor]) -> list[Value]:
        remaining = iter(leaves)
        values = first | {key: assemble(form, remaining, first[key]) for key, form in forms.items()}
        lowering.state = {key: values[key] for key in before}
        return [values[i] for i in range(len(inputs))]

    def flat(values: Mapping[Hashable, Value]) -> list[Tensor]:
        return [leaf for key, form in forms.items() for leaf in leaves_of(values[key], form)]

    def test(values: Sequence[Value]) -> Tensor:
        (going,) = lowering.run(test_graph, values)
        if not isinstance(going, tf.Tensor) or going.dtype != tf.bool or going.shape.rank:
            raise Uncompilable("its condition is not a scalar boolean")
        return going

    if known(entered := test(inputs)) is not None and not known(entered):
        return list(inputs)
    for _ in range(MOST_WIDENINGS):
        loop = Loop()
        parameters = [parameter(loop, *spec) for form in forms.values() for spec in leaf_specs(form)]
        depths = lowering.branch_depth, lowering.loop_depth
        lowering.branch_depth, lowering.loop_depth = 0, lowering.loop_depth + 1
        try:
            values = enter(parameters)
            going = test(values)
            following: dict[Hashable, Value] = dict(enumerate(lowering.run(body, values)))
            following |= lowering.state
        except Unreachable:
            lowering.state = dict(before)
            if known(entered) is not None:
                raise
            lowering.require(tf.logical_not(test(inputs)))
            return list(inputs)
        finally:
            lowering.branch_depth, lowering.loop_depth = depths
        written += [key for key in before if key not in forms and following[key] is not first[key]]
        widened = {key: join(forms.get(key), form_of(following[key])) for key in (*forms, *written)}
        if widened == forms:
            break
        forms = widened
    else:
        raise Uncompilable("the shapes that it carries keep growing")
    slots = list(map(Slot, parameters, flat(first), flat(following)))
    offsets = itertools.accumulate((len(leaf_specs(form)) for form in forms.values()), initial=0)
    lengths = {at: form.capacity for at, form in zip(offsets, forms.values()) if isinstance(form, ListForm)}
    values = enter(loops.finish(loop, slots, going, lengths, lowering.is_bold))
    # The last test, which ends the loop, has checks like the others.
    test(values)
    return values


CONTROL_FLOW: dict[str, Handler] = {
    **dict.fromkeys(IFS, _if),
    **dict.fromkeys(CASES, _case),
    **dict.fromkeys(WHILES, _while),
    **dict.fromkeys(CALLS, _call),
}
