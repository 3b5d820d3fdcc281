"""Rows for the layers and losses of neural networks that need a check."""

from graphlift.execution.operations.rows import Op, Rule, Tensor, below, checked, free_of_nan, safe


def _labels_exist(op: Op, logits: Tensor, labels: Tensor) -> Tensor | None:
    return below(labels, logits.shape[1])


def _has_winners(op: Op, images: Tensor, pooled: Tensor, gradient: Tensor) -> Tensor:
    return free_of_nan(pooled)


ROWS: dict[str, Rule] = {
    "SparseSoftmaxCrossEntropyWithLogits": checked(_labels_exist),
    "MaxPoolGrad": checked(_has_winners),
    **dict.fromkeys(["Cumsum", "Cumprod"], safe),
}
