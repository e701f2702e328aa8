"""Asks Z3 about terms, and remembers the answers."""

import operator
from functools import cache
from typing import Any

import z3

from .failure import Failure
from .terms import Term, Value, is_zero

Facts = frozenset[Term]

# Z3's own measure of work, which unlike a time limit is the same on every machine.
_EFFORT = 200_000_000
_OPERATIONS = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "shl": operator.lshift,
    "shr": z3.LShR,
    "div": z3.UDiv,
}
_TESTS = {"eq": operator.eq, "lt": z3.ULT}


def _sized(value: Value, bits: int) -> Any:  # noqa: ANN401 - Z3 has no annotations
    if isinstance(value, int):
        return z3.BitVecVal(value, bits)
    exact = expression(value)
    spare = bits - exact.size()
    if spare == 0:
        return exact
    return z3.ZeroExt(spare, exact) if spare > 0 else z3.Extract(bits - 1, 0, exact)


@cache
def expression(term: Term) -> Any:  # noqa: ANN401
    if not term.args:
        return z3.BitVec(f"{term.op}:{term.bits}", term.bits)
    if term.op == "if":
        return z3.If(_holds(term.args[0]), *(_sized(it, term.bits) for it in term.args[1:]))
    if term.op in _TESTS:
        return z3.If(_holds(term), z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
    return _OPERATIONS[term.op](*(_sized(it, term.bits) for it in term.args))


@cache
def _holds(term: Term) -> Any:  # noqa: ANN401
    if term.args and term.op in _TESTS:
        return _TESTS[term.op](*(_sized(it, term.bits) for it in term.args))
    return expression(term) != 0


def relevant(facts: Facts, names: frozenset[str]) -> Facts:
    """The facts that bear on these unknowns, directly or through others."""
    found: set[Term] = set()
    while more := [it for it in facts if it not in found and not names.isdisjoint(it.names)]:
        found.update(more)
        names = names.union(*(fact.names for fact in more))
    return frozenset(found)


_solver = z3.SimpleSolver()
_solver.set("rlimit", _EFFORT)


def _is_satisfiable(labels: list[Any]) -> bool:
    answer = _solver.check(*labels)
    if answer == z3.unknown:
        raise Failure("the solver gave up")
    return bool(answer == z3.sat)


@cache
def _label(fact: Term) -> tuple[Any, Any]:
    """A switch for the fact, by which Z3 can say that it has used it."""
    label = z3.FreshBool()
    return label, z3.Implies(label, _holds(fact))


@cache
def _values(facts: Facts, term: Term, limit: int) -> tuple[tuple[int, ...], Facts]:
    found: list[int] = []
    labels, limit = [_label(fact)[0] for fact in facts], min(limit, 1 << term.ones.bit_count())
    _solver.push()
    try:
        _solver.add(*[_label(fact)[1] for fact in facts])
        while len(found) < limit and _is_satisfiable(labels):
            found.append(_solver.model().eval(expression(term), True).as_long())
            _solver.add(expression(term) != found[-1])
        core = {it.get_id() for it in _solver.unsat_core()} if len(found) < limit else set()
    finally:
        _solver.pop()
    return tuple(sorted(found)), frozenset(it for it in facts if _label(it)[0].get_id() in core)


def values(facts: Facts, term: Term, limit: int) -> tuple[tuple[int, ...], Facts]:
    """What `term` can be, up to `limit` numbers, and which `facts` rule out all others."""
    if term.ones == 1 and term in facts:
        return (1,), frozenset([term])
    if term.ones == 1 and (opposite := is_zero(term)) in facts:
        return (0,), facts & {opposite}
    return _values(relevant(facts, term.names), term, limit)
