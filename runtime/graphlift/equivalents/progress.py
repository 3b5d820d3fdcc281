"""A tqdm bar that moves as the graph runs. The real one would be asked for all its items beforehand."""

from collections.abc import Iterator
from typing import Any, Self


class Progress:
    def __init__(self, bar: Any, iterable: Any) -> None:
        self.bar, self.iterable = bar, iterable

    def __iter__(self) -> Iterator[Any]:
        try:
            for item in self.iterable:
                yield item
                self.bar.update()
        finally:
            self.bar.close()

    def __len__(self) -> int:
        return len(self.iterable)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.bar, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()
