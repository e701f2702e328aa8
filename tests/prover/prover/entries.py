"""The induction. Each place where EL2 enters a guest has one state that stands for all arrivals.

Where arrivals differ, that state holds an unknown. Every exit is followed from it, and again each
time that it has to be made more general. When none has to be, the proof covers any number of exits.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from . import secrets
from .architecture import OF_EL2, WRITABLE
from .secrets import LINUX, TEE
from .state import Place, State
from .switch import Switch, loaded_vm
from .terms import NOTHING, Term, Value, and_, any_of, field, names, ones, unknown

_OF_THE_EXIT = ["elr_el2", "spsr_el2", "esr_el2", "far_el2", "hpfar_el2"]
_NOTES = ["calls", "held", "sp"]


class Entries:
    def __init__(self, switch: Switch, stack: range) -> None:
        self._switch, self._stack = switch, stack
        self._states: dict[tuple[object, ...], State] = {}
        self._waiting: dict[tuple[object, ...], None] = {}
        self._taken: tuple[object, ...] = ()

    def __len__(self) -> int:
        return len(self._states)

    def take(self) -> State | None:
        """A state whose exits have yet to be followed. Linux's come last, since they cost most."""
        if not self._waiting:
            return None
        key = max(self._waiting, key=lambda key: key[0] == TEE)
        del self._waiting[key]
        self._taken = key
        return self._states[key].given(1)

    def is_outdated(self) -> bool:
        """Whether the state that was last taken has been made more general since."""
        return self._taken in self._waiting

    def arrive(self, state: State) -> None:
        vm = loaded_vm(state)
        replaced = {*self._switch.reachable(state), *_OF_THE_EXIT}
        controls = [it for it in [*OF_EL2, *WRITABLE] if it not in replaced]
        notes = [*_NOTES, "linux exit", "linux kind"] if vm == TEE else _NOTES
        words: dict[Place, Any] = {place: state.get(place) for place in controls + notes}
        if vm == LINUX:
            # Nothing rests on what EL2's timer was last set to.
            words["cnthp_ctl_el2"] = None
        words = {
            place: it for place, it in words.items() if it is not None and _is_lasting(state, it)
        }
        key = (vm, *words.items())

        old = self._states.get(key)
        dead = range(self._stack.start, state.get("sp"))
        places = [it for it in (old or state).words if isinstance(it, int) and it not in dead]
        for place in places:
            was = old.words[place] if old else None
            if was is _stale(place):
                words[place] = was
            else:
                value = state.get(place)
                words[place] = _join(state, place, _stale(place) if value is None else value, was)
        facts = frozenset(fact for fact in state.facts if _is_lasting(state, fact))
        facts = facts & old.facts if old else facts
        state.used |= facts
        if old is None or (old.words, old.facts) != (words, facts):
            self._states[key] = State(state.pc, words, facts)
            self._waiting[key] = None


def _is_lasting(state: State, value: object) -> bool:
    """A TEE's turn lies within one exit of Linux's, and one hold of its vCPU. Their values last."""
    if not isinstance(value, Term):
        return True
    return loaded_vm(state) == TEE and all(
        secrets.owner(it) in (LINUX, "saved") for it in value.names
    )


@cache
def _stale(place: int) -> Term:
    return unknown(secrets.stale(f"{place:x}"))


def _kinds(state: State, *words: Value) -> list[str]:
    """What can be said of each byte of a word that may be any of these."""

    def kind(first: int) -> str:
        options = {field(word, first, 8) for word in words}
        if len(options) == 1 and _is_lasting(state, *options):
            return "same"
        mentioned = NOTHING.union(*map(names, options))
        is_public = loaded_vm(state) == TEE and all(
            secrets.is_public(state, it) for it in mentioned
        )
        if not is_public:
            return "secret"
        return "flag" if all(ones(option) <= 1 for option in options) else "public"

    return [kind(first) for first in range(0, 64, 8)]


def _join(state: State, place: int, new: Value, old: Value | None) -> Value:
    """A word that stands for both, and is as secret as they are."""
    if old in (None, new) and _is_lasting(state, new):
        return new
    kinds = _kinds(state, new) if old is None else _kinds(state, new, old)
    if old is not None and kinds == _kinds(state, old):
        return old
    kept = unknown(f"kept@{place:x}")
    flags = and_(kept, 0x0101_0101_0101_0101)
    sources = {"same": new, "flag": flags, "public": kept, "secret": _stale(place)}
    masks = {it: int.from_bytes(bytes(255 * (it == k) for k in kinds), "little") for it in sources}
    return any_of([and_(sources[kind], mask) for kind, mask in masks.items()])
