"""One core on one path."""

from __future__ import annotations

from typing import Any

from . import solver
from .failure import Failure
from .solver import Facts
from .terms import Term, Value, equal, is_set, is_zero, unknown

# A word's address, or the name of a register or of a note that the prover keeps.
Place = int | str
# More than any table that the runtime indexes.
_MOST_CHOICES = 300
GENERAL = [f"x{number}" for number in range(31)]


def _are_tests(values: tuple[Value, ...]) -> bool:
    return all(isinstance(value, Term) and value.ones == 1 for value in values)


class Fork(Exception):
    """The instruction must be run again under each of these conditions."""

    def __init__(self, conditions: list[Value], reasons: Facts = frozenset()) -> None:
        """`reasons` are the facts by which there is no other case."""
        self.conditions, self.reasons = conditions, reasons


class State:
    """It notes what it reads, writes and relies on, so that a path that repeats it can be cut."""

    __slots__ = ("facts", "met_at", "pc", "reads", "steps", "used", "visits", "words", "writes")

    def __init__(self, pc: int, words: dict[Place, Any], facts: Facts = frozenset()) -> None:
        self.pc, self.words, self.facts = pc, words, facts
        self.reads: set[Place] = set()
        self.writes: set[Place] = set()
        self.used: Facts = frozenset()
        self.visits: dict[Place, int] = {}
        self.steps, self.met_at = 0, -1

    def given(self, condition: Value) -> State:
        child = State(self.pc, self.words.copy(), self.facts)
        child.visits, child.steps, child.met_at = self.visits.copy(), self.steps, self.met_at
        child.assume(condition)
        return child

    def get(self, place: Place) -> Any:  # noqa: ANN401 - notes are of any type
        if place not in self.writes:
            self.reads.add(place)
        return self.words.get(place)

    def set(self, place: Place, value: object) -> None:
        self.writes.add(place)
        if value is None:
            self.words.pop(place, None)
        else:
            self.words[place] = value

    def assume(self, condition: Value) -> None:
        if isinstance(condition, Term) and condition.op == "and" and _are_tests(condition.args):
            # A small fact is the more often of no concern to a question.
            for part in condition.args:
                self.assume(part)
        elif isinstance(condition, Term):
            self.facts |= {condition}
        elif not condition:
            raise Failure("the prover has assumed what cannot be")

    def fresh(self, kind: str, bits: int = 64) -> Term:
        """A new unknown. Call `used_fresh` once the instruction can no longer fork."""
        return unknown(f"{kind}@{self.pc:x}#{self.visits.get(self.pc, 0)}", bits)

    def used_fresh(self) -> None:
        self.visits[self.pc] = self.visits.get(self.pc, 0) + 1

    def meet_others(self) -> None:
        """A fork with one way on, at which a path that repeats another is cut."""
        if self.met_at != self.steps:
            self.met_at = self.steps
            raise Fork([1])

    def either(self, kind: str) -> bool:
        """Goes both ways."""
        answer = self.decide(self.fresh(kind, 1))
        self.used_fresh()
        return answer

    def values(self, value: Value, limit: int) -> tuple[int, ...]:
        """What `value` can be. It stops at `limit`."""
        if isinstance(value, int):
            return (value,)
        numbers, reasons = solver.values(self.facts, value, limit)
        self.used |= reasons
        return numbers

    def decide(self, condition: Value) -> bool:
        holds = is_set(condition)
        outcomes = self.values(holds, 2)
        if len(outcomes) > 1:
            raise Fork([holds, is_zero(holds)])
        return outcomes == (1,)

    def settle(self, value: Value) -> int:
        """Goes on with each number that `value` can be."""
        numbers = self.values(value, _MOST_CHOICES)
        if len(numbers) == _MOST_CHOICES:
            raise Failure(f"{value} is not bounded")
        if isinstance(value, Term) and len(numbers) > 1:
            _, reasons = solver.values(self.facts, value, _MOST_CHOICES)
            raise Fork([equal(value, number) for number in numbers], reasons)
        # A call names its VMs in these.
        if isinstance(value, Term) and value.names in ({"linux.x1"}, {"linux.x2"}):
            self._use_if_known(*value.names)
        return numbers[0]

    def _use_if_known(self, name: str) -> None:
        """Puts numbers in the registers that depend on this unknown alone. It saves time."""
        for register in GENERAL:
            value = self.words.get(register)
            if isinstance(value, Term) and value.names == {name}:
                numbers = self.values(self.get(register), 2)
                if len(numbers) == 1:
                    self.words[register] = numbers[0]

    def must_hold(self, condition: Value) -> bool:
        if isinstance(condition, Term) and condition.op == "and" and _are_tests(condition.args):
            return all(map(self.must_hold, condition.args))
        return self.values(is_set(condition), 2) == (1,)
