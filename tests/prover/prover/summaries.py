"""Follows three functions apart from their callers: `vm::note`, `dma::log_event` and `pci::allows`.

Each has many paths, and leaves nothing that its caller can see but a yes or a no. So the caller
goes on once, with either, and the paths inside start from a state that many calls have in common.
"""

from collections.abc import Callable

from . import pcode, secrets, terms
from .failure import Failure
from .memory import Memory
from .paths import Paths
from .state import GENERAL, Place, State
from .terms import Term, unknown

_ARGUMENTS, _CALLER_SAVED = GENERAL[:8], GENERAL[:19]
_CALLEE_SAVED = GENERAL[19:30]
_RETURN = 0
_NOTE, _LOG_EVENT, _ALLOWS = "2vm4note", "3dma9log_event", "3pci6allows"


class Summaries:
    def __init__(
        self, memory: Memory, step: Callable[[State], bool], locate: Callable[[State], str]
    ) -> None:
        self._memory, self._step = memory, step
        self._paths = Paths(self._step_inside, locate)
        self.entries = {
            address: part
            for name, address in memory.binary.symbols.items()
            for part in (_NOTE, _LOG_EVENT, _ALLOWS)
            if part in name
        }

    def is_entered(self, state: State) -> bool:
        """Whether `state` is at a call of one. The paths inside start with no calls."""
        return state.pc in self.entries and bool(state.get("calls"))

    def run(self, caller: State) -> None:
        sp = caller.get("sp")
        function, callers_frames = self.entries[caller.pc], self._memory.callers_frames
        words: dict[Place, object] = {
            place: _general(caller, place, value)
            for place, value in caller.words.items()
            if place in _ARGUMENTS or (place >= sp if isinstance(place, int) else " " in place)
        }
        words |= {"x30": _RETURN, "sp": sp, "calls": (), "held": caller.get("held")}
        words["the function"] = function
        if function == _NOTE:
            words["x0"] = caller.settle(terms.and_(pcode.register(caller, "x0"), 0xFF))
        # Only what the kind of exit says of its syndrome is kept.
        kinds = [caller.get(f"{vm} kind") for vm in (secrets.LINUX, secrets.TEE)]
        inner = State(caller.pc, words, frozenset(it for it in kinds if isinstance(it, Term)))
        self._memory.callers_frames = sp
        try:
            live, _ = self._paths.follow(inner)
        finally:
            self._memory.callers_frames = callers_frames
        for place in live.difference(_CALLEE_SAVED):
            caller.get(place)
        pcode.clobber(caller, _CALLER_SAVED)
        caller.set("x0", caller.fresh("result", 1) if function == _ALLOWS else None)
        caller.used_fresh()
        caller.set("calls", caller.get("calls")[:-1])
        caller.pc = caller.get("x30")

    def _step_inside(self, state: State) -> bool:
        if not state.steps:
            state.meet_others()
        if state.pc != _RETURN:
            return self._step(state)
        if state.get("the function") == _ALLOWS:
            secrets.require_public(state, terms.and_(pcode.register(state, "x0"), 1), "is returned")
        is_kept = [pcode.register(state, it) is unknown(secrets.stale(it)) for it in _CALLEE_SAVED]
        if not all(is_kept) or state.get("sp") != self._memory.callers_frames:
            raise Failure("it changes its caller's registers")
        if any(part.type.name == "Log" for it in state.get("held") or () for part in it.parts):
            raise Failure("it keeps a log locked")
        return False


def _general(caller: State, place: Place, value: object) -> object:
    """Forgets where a public value has come from, unless it is part of a syndrome."""
    if isinstance(value, Term) and not (isinstance(place, str) and " " in place):
        is_syndrome = any(name.endswith(".esr") for name in value.names)
        if not is_syndrome and all(secrets.is_public(caller, name) for name in value.names):
            return terms.and_(unknown(f"argument@{place}"), value.ones)
    return value
