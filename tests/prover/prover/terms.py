"""Unsigned numbers that may be unknown.

Z3's own expressions are too slow to make for every instruction, and most never reach it. Equal
terms are one object, and each knows which unknowns it mentions and which bits it can have.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce
from typing import TypeAlias


class Term:
    """An operation at a width of `bits`, on operands that fit that width."""

    __slots__ = ("args", "bits", "names", "ones", "op")

    def __init__(self, op: str, bits: int, args: tuple[Value, ...], ones: int) -> None:
        self.op, self.bits, self.args, self.ones = op, bits, args, ones
        self.names: frozenset[str] = NOTHING.union(*map(names, args))

    def __repr__(self) -> str:
        operands = ", ".join(hex(it) if isinstance(it, int) else repr(it) for it in self.args)
        return f"{self.op}({operands})" if self.args else self.op


Value: TypeAlias = "int | Term"
NOTHING: frozenset[str] = frozenset()
_known: dict[tuple[str, int, tuple[Value, ...]], Term] = {}


def mask(bits: int) -> int:
    return (1 << bits) - 1


def names(value: Value) -> frozenset[str]:
    return NOTHING if isinstance(value, int) else value.names


def ones(value: Value) -> int:
    """The bits that can be set, which is also an upper bound."""
    return value if isinstance(value, int) else value.ones


def _make(op: str, bits: int, args: tuple[Value, ...], possible: int) -> Value:
    if not possible:
        return 0
    term = _known.get((op, bits, args))
    if term is None:
        term = _known[op, bits, args] = Term(op, bits, args, possible)
    return term


@cache
def unknown(name: str, bits: int = 64) -> Term:
    term = _make(name, bits, (), mask(bits))
    assert isinstance(term, Term)
    term.names = term.names or frozenset([name])
    return term


def _split(value: Value, op: str) -> tuple[Value, int] | None:
    """The operands, if `value` is that operation with a constant."""
    if isinstance(value, Term) and value.op == op and isinstance(value.args[1], int):
        return value.args[0], value.args[1]
    return None


def _width(*values: Value) -> int:
    return max(ones(value).bit_length() for value in values)


def and_(a: Value, b: Value) -> Value:
    if isinstance(a, int):
        return a & b if isinstance(b, int) else and_(b, a)
    if isinstance(b, int):
        b &= a.ones
        if not b:
            return 0
        if b == a.ones:
            return a
        if inner := _split(a, "and"):
            return and_(inner[0], inner[1] & b)
        if a.op == "or":
            return or_(and_(a.args[0], b), and_(a.args[1], b))
    return a if a is b else _make("and", _width(a, b), (a, b), a.ones & ones(b))


def or_(a: Value, b: Value) -> Value:
    if isinstance(a, int):
        return a | b if isinstance(b, int) else or_(b, a)
    if isinstance(b, int) and (b == 0 or a.ones & ~b == 0):
        return b or a
    left, right = _split(a, "and"), _split(b, "and")
    if left and right and left[0] is right[0]:
        return and_(left[0], left[1] | right[1])
    return a if a is b else _make("or", _width(a, b), (a, b), a.ones | ones(b))


def xor(a: Value, b: Value) -> Value:
    if isinstance(a, int):
        return a ^ b if isinstance(b, int) else xor(b, a)
    if b == 0:
        return a
    if inner := _split(a, "xor") if isinstance(b, int) else None:
        return xor(inner[0], xor(inner[1], b))
    return 0 if a is b else _make("xor", _width(a, b), (a, b), a.ones | ones(b))


def shift_right(a: Value, count: Value) -> Value:
    if not isinstance(count, int):
        return _make("shr", _width(a, count), (a, count), mask(_width(a)))
    if isinstance(a, int):
        return a >> count
    if count == 0:
        return a
    if a.op in ("and", "or"):
        combine = and_ if a.op == "and" else or_
        return combine(shift_right(a.args[0], count), shift_right(a.args[1], count))
    if inner := _split(a, "shr"):
        return shift_right(inner[0], inner[1] + count)
    if (inner := _split(a, "shl")) and inner[1] <= count:
        return shift_right(and_(inner[0], mask(a.bits - inner[1])), count - inner[1])
    return _make("shr", _width(a, count), (a, count), a.ones >> count)


def shift_left(a: Value, count: Value, bits: int = 64) -> Value:
    if not isinstance(count, int):
        return and_(_make("shl", max(bits, _width(count)), (a, count), mask(bits)), mask(bits))
    if count >= bits:
        return 0
    if isinstance(a, int):
        return (a << count) & mask(bits)
    if inner := _split(a, "and"):
        return and_(shift_left(inner[0], count, bits), inner[1] << count)
    return _make("shl", bits, (a, count), (a.ones << count) & mask(bits)) if count else a


def field(value: Value, first: int, bits: int) -> Value:
    return and_(shift_right(value, first), mask(bits))


def with_field(value: Value, first: int, bits: int, part: Value) -> Value:
    """A 64-bit `value` with some bits replaced."""
    return or_(and_(value, mask(64) ^ mask(bits) << first), shift_left(part, first))


def add(a: Value, b: Value, bits: int = 64) -> Value:
    if isinstance(a, int):
        return (a + b) & mask(bits) if isinstance(b, int) else add(b, a, bits)
    if b == 0:
        return a
    if isinstance(b, int) and a.bits == bits and (inner := _split(a, "add")):
        return add(inner[0], add(inner[1], b, bits), bits)
    return _make("add", bits, (a, b), mask(min(bits, (a.ones + ones(b)).bit_length())))


def subtract(a: Value, b: Value, bits: int = 64) -> Value:
    if isinstance(b, int):
        return add(a, -b & mask(bits), bits)
    return 0 if a is b else _make("sub", bits, (a, b), mask(bits))


def multiply(a: Value, b: Value, bits: int = 64) -> Value:
    if isinstance(a, int):
        return (a * b) & mask(bits) if isinstance(b, int) else multiply(b, a, bits)
    if isinstance(b, int) and b.bit_count() == 1:
        return shift_left(a, b.bit_length() - 1, bits)
    return _make("mul", bits, (a, b), mask(min(bits, (a.ones * ones(b)).bit_length())))


def divide(a: Value, b: Value, bits: int = 64) -> Value:
    """Gives zero for a divisor of zero, as Arm's instruction does."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b if b else 0
    return choose(b, _make("div", bits, (a, b), mask(bits)), 0)


def equal(a: Value, b: Value) -> Value:
    if isinstance(a, int):
        return int(a == b) if isinstance(b, int) else equal(b, a)
    if isinstance(b, int):
        if b & ~a.ones:
            return 0
        if a.ones == 1:
            return a if b else xor(a, 1)
        if inner := _split(a, "add"):
            return equal(inner[0], subtract(b, inner[1], a.bits))
    return 1 if a is b else _make("eq", _width(a, b), (a, b), 1)


def less(a: Value, b: Value) -> Value:
    if isinstance(b, int) and (ones(a) < b or b == 0):
        return int(b > 0)
    if a is b or (isinstance(a, int) and a >= ones(b)):
        return 0
    return _make("lt", _width(a, b), (a, b), 1)


def is_zero(value: Value) -> Value:
    return equal(value, 0)


def is_set(value: Value) -> Value:
    return is_zero(is_zero(value))


def at_most(a: Value, b: Value) -> Value:
    return is_zero(less(b, a))


def choose(condition: Value, a: Value, b: Value) -> Value:
    if isinstance(condition, int):
        return a if condition else b
    if a == b:
        return a
    return _make("if", _width(a, b), (is_set(condition), a, b), ones(a) | ones(b))


def sign_extend(value: Value, bits: int, to: int) -> Value:
    return or_(value, choose(field(value, bits - 1, 1), mask(to) ^ mask(bits), 0))


def _fold(combine: Callable[[Value, Value], Value], start: Value, items: list[Value]) -> Value:
    return reduce(combine, items, start)


def all_of(conditions: list[Value]) -> Value:
    return _fold(and_, 1, conditions)


def any_of(conditions: list[Value]) -> Value:
    return _fold(or_, 0, conditions)


def implies(premise: Value, conclusion: Value) -> Value:
    return or_(is_zero(premise), conclusion)


def bounds(value: Value) -> tuple[int, int]:
    """A range that holds it, found without a solver."""
    if isinstance(value, int):
        return value, value
    if value.op == "add":
        (low, high), (other_low, other_high) = map(bounds, value.args)
        if high + other_high <= mask(value.bits):
            return low + other_low, high + other_high
    return 0, value.ones
