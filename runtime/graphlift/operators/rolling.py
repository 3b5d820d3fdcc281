"""When to try a graph loop for a loop that Python could go on running."""

from dataclasses import dataclass
from types import CodeType

from graphlift.errors import LimitError
from graphlift.staging.context import refusal

ROLL_AFTER = 32
"""A Python loop with more iterations than this becomes a graph loop if its body allows."""
LARGE_LOOP = 2_000
"""So does a shorter one that would unroll to more operations than this."""
MAX_UNROLLED_OPERATIONS = 50_000


def _may_leave(code: CodeType) -> bool:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return "Break" in code.co_names or "Return" in code.co_names or any(map(_may_leave, nested))


@dataclass
class Progress:
    """How the unrolling of one loop has gone. `left` is the number of iterations to come, if that is known."""

    body: CodeType
    iterations: int = 0
    operations: int = 0
    is_exit_staged: bool = False
    obstacle: Exception | None = None
    has_given_up: bool = False

    def is_promising(self, left: int | None) -> bool:
        """Whether to try before the first iteration, which saves tracing it twice if a tensor decides the exit."""
        return not self.iterations and (left is None or left > ROLL_AFTER) and _may_leave(self.body)

    def is_worthwhile(self, left: int | None) -> bool:
        is_long = (self.iterations if left is None else left) > ROLL_AFTER
        is_large = bool(left and left > 2 and left * self.operations > LARGE_LOOP * self.iterations)
        return is_large or (is_long and self.operations > 0) or (self.is_exit_staged and (left is None or left > 2))

    def check(self, left: int | None) -> None:
        """Refuse as soon as it is clear that the unrolled loop will be too large."""
        to_come = left * self.operations // max(self.iterations, 1) if left and self.has_given_up else 0
        if self.operations + to_come > MAX_UNROLLED_OPERATIONS:
            reason = f" It cannot become a graph loop, because {self.obstacle}" if self.obstacle else ""
            raise refusal(
                f"unrolling this loop takes more than {MAX_UNROLLED_OPERATIONS:,} operations.{reason}",
                "Loop over a tensor or a `range`, and keep the loop's state in tensors, numbers and lists.",
                LimitError,
            )
