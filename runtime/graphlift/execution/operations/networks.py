"""Rows for the layers and losses of neural networks that need a check."""

from graphlift.execution.operations.rows import Op, Rule, Tensor, below, checked, safe


def _labels_exist(op: Op, logits: Tensor, labels: Tensor) -> Tensor | None:
    return below(labels, logits.shape[1])


ROWS: dict[str, Rule] = {
    "SparseSoftmaxCrossEntropyWithLogits": checked(_labels_exist),
    **dict.fromkeys(["Cumsum", "Cumprod"], safe),
}
