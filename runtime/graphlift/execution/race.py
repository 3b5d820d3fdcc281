"""Finds the fastest way to run a trace, by timing the calls that the user makes anyway."""

import statistics
from collections.abc import Callable, Sequence
from time import perf_counter as clock
from typing import Any

Run = Callable[[list[Any]], Sequence[Any]]

# A contender runs a few calls in a row, and the first of them, with cold caches, is not counted.
CALLS_PER_TURN, MOST_ROUNDS = 4, 4
# Being this much slower than the leader ends a contender's race. The first wins near ties.
HOPELESS, NEAR_TIE = 2.0, 1.1


class Race:
    def __init__(self, contenders: Sequence[Run]) -> None:
        self._times: dict[Run, list[float]] = {contender: [] for contender in contenders}
        self._turns: list[Run] = []
        self._rounds = 0
        self.winner: Run | None = None
        self._next_round()

    def run(self, inputs: list[Any]) -> Sequence[Any]:
        contender = self._turns[-1]
        start = clock()
        results = contender(inputs)
        if len(self._turns) % CALLS_PER_TURN:
            self._times[contender].append(clock() - start)
        self._turns.pop()
        if not self._turns:
            self._next_round()
        return results

    def _next_round(self) -> None:
        if self._rounds:
            # Other work on the machine only ever adds time, so the lower quartile is the steadiest guide.
            typical = {
                contender: statistics.quantiles(times, n=4, method="inclusive")[0]
                for contender, times in self._times.items()
            }
            best = min(typical.values())
            self._times = {c: times for c, times in self._times.items() if typical[c] < HOPELESS * best}
            if len(self._times) == 1 or self._rounds == MOST_ROUNDS:
                self.winner = next(c for c in self._times if typical[c] <= NEAR_TIE * best)
        self._rounds += 1
        self._turns = [contender for contender in reversed(self._times) for _ in range(CALLS_PER_TURN)]
