"""Follows every path from a state, but none that repeats one which has been followed to its end.

A path repeats another if it reaches the same fork with the same values in all that was read from
there on, and knows every fact that was relied on. This is the "RWset" method of Boonstoppel, Cadar
and Engler. A path that comes back to a fork that is still open is not cut, so a loop must end.
"""

from collections import defaultdict
from collections.abc import Callable

from .failure import Failure
from .solver import Facts
from .state import Fork, Place, State

# The longest path is the boot, which reloads every TEE.
_LONGEST_PATH = 1_000_000
Live = frozenset[Place]


class Paths:
    def __init__(self, step: Callable[[State], bool], locate: Callable[[State], str]) -> None:
        """`step` runs one instruction, and returns false where a path ends."""
        self._step, self._locate = step, locate
        self._done: dict[int, dict[Live, dict[tuple[object, ...], list[Facts]]]] = defaultdict(dict)
        self._orders: dict[Live, tuple[Place, ...]] = {}
        self.count = 0

    def follow(self, state: State) -> tuple[Live, Facts]:
        """Returns the places whose first values were read, and the facts that were relied on."""
        try:
            while self._step(state):
                state.steps += 1
                if state.steps > _LONGEST_PATH:
                    raise Failure("a path does not end")
        except Fork as fork:
            choice = fork
        except Failure as failure:
            failure.add_note(self._locate(state))
            raise
        else:
            self.count += 1
            return frozenset(state.reads), state.used
        live, used = self._recall(state) or self._follow_each(state, choice)
        return (live - state.writes) | state.reads, used | state.used

    def _follow_each(self, state: State, fork: Fork) -> tuple[Live, Facts]:
        ends = [self.follow(state.given(condition)) for condition in fork.conditions]
        live = frozenset[Place]().union(*[places for places, _ in ends])
        used = state.facts & fork.reasons.union(*[facts for _, facts in ends])
        seen = self._done[state.pc].setdefault(live, {})
        seen.setdefault(self._values(state, live), []).append(used)
        return live, used

    def _values(self, state: State, live: Live) -> tuple[object, ...]:
        if live not in self._orders:
            self._orders[live] = tuple(live)
        return tuple(map(state.words.get, self._orders[live]))

    def _recall(self, state: State) -> tuple[Live, Facts] | None:
        for live, seen in self._done[state.pc].items():
            for facts in seen.get(self._values(state, live), ()):
                if facts <= state.facts:
                    return live, facts
        return None
