"""The runtime's variables that other cores can change: those behind locks, and atomic ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter

from . import invariant, secrets
from .binary import Binary, Type
from .failure import Failure
from .invariant import View
from .state import State
from .terms import Value, field, is_zero, names, unknown, with_field

# Each core uses only its own element, so it is as private as the stack.
_PER_CORE = "cpu::extras::SAVED"


@dataclass(eq=False)
class Lock:
    name: str
    # A store of anything but zero takes it here.
    taken_at: int
    # That of a ticket lock. A store there releases it.
    served_at: int | None
    # The values behind it, as the boot left them. Each meets the invariant by itself.
    parts: list[View]

    @property
    def is_vcpu(self) -> bool:
        return any(part.type.name == "Vcpu" for part in self.parts)


def words_of(part: View) -> range:
    """A log's bytes are left out: they are never remembered, so any may be read."""
    pieces = [part["written"], part["tail"]] if part.type.name == "Log" else [part]
    start = min(piece.address for piece in pieces)
    return range(start & ~7, max(piece.address + piece.type.size for piece in pieces), 8)


def _pieces(value: View) -> list[View]:
    if value.type.name == "Tees":
        return [value["__0"][index] for index in value["__0"].type.members]
    return [value] if value.type.size else []


class Shared:
    def __init__(self, binary: Binary, booted: Callable[[int, int], Value]) -> None:
        self.locks: dict[int, Lock] = {}
        self.guarded: dict[int, tuple[Lock, View]] = {}
        # Where any value may be read at any time, each with the lock that must be held.
        self.volatile: list[tuple[range, Lock | None]] = []
        self.private = range(0)
        self.on_release: Callable[[State, Lock], None] = lambda _state, _lock: None
        self._order: dict[str, set[str]] = {}
        for name, (address, kind) in binary.variables.items():
            if name == _PER_CORE:
                self.private = range(address, address + kind.members["0"][1].size)
            elif address >= binary.symbols["rodata_end"]:
                self._add(name, View(kind, address, booted))

    def _add(self, name: str, value: View) -> None:
        kind: Type = value.type
        if kind.name.startswith(("SpinMutex<", "TicketMutex<")):
            is_ticket = "next_ticket" in kind.members
            taken_at = value["next_ticket" if is_ticket else "lock"].address
            served_at = value["next_serving"].address if is_ticket else None
            lock = Lock(name, taken_at, served_at, _pieces(value["data"]["value"]))
            self.locks |= {taken_at: lock, served_at or taken_at: lock}
            for part in lock.parts:
                self.guarded |= dict.fromkeys(words_of(part), (lock, part))
                if part.type.name == "Log":
                    start = part["bytes"].address
                    self.volatile.append((range(start, start + part["bytes"].type.size), lock))
        elif kind.name.startswith("Atomic"):
            self.volatile.append((range(value.address, value.address + kind.size), None))
        else:
            for member in kind.members:
                self._add(name, value[member])

    @staticmethod
    def held(state: State) -> tuple[Lock, ...]:
        return state.get("held") or ()

    def require(self, state: State, lock: Lock | None) -> None:
        if lock and lock not in self.held(state):
            raise Failure(f"{lock.name} is used without its lock")

    def read_lock(self, state: State, lock: Lock) -> int:
        """Another core may hold a lock, but it lets go."""
        if lock.served_at or lock in self.held(state):
            return int(not lock.served_at)
        is_busy = state.get("waited") is not lock and state.either("busy")
        state.set("waited", lock if is_busy or state.get("waited") is lock else None)
        return int(is_busy)

    def write_lock(self, state: State, lock: Lock, address: int, value: Value) -> None:
        held = self.held(state)
        if address == lock.taken_at and value != 0:
            if lock in held:
                raise Failure(f"it waits for {lock.name}, which it holds")
            self._order.setdefault(lock.name, set()).update(other.name for other in held)
            state.set("held", (*held, lock))
            state.set("waited", None)
            return
        self.require(state, lock)
        self.on_release(state, lock)
        for part in lock.parts:
            if state.get(words_of(part)[0]) is not None:
                self._check(state, lock, part)
        self.forget(state, lock)
        state.set("held", tuple(other for other in held if other is not lock))

    def forget(self, state: State, lock: Lock) -> None:
        for part in lock.parts:
            if state.get(words_of(part)[0]) is not None:
                for address in words_of(part):
                    state.set(address, None)
        # Locks of one name are never held together, so their values can share names too.
        state.visits[lock.name] = state.visits.get(lock.name, 0) + 1

    def touch(self, state: State, word: int) -> None:
        """Makes up the value that holds this word, unless that has been done."""
        lock, part = self.guarded[word]
        self.require(state, lock)
        if state.get(word) is not None:
            return
        for address in words_of(part):
            name = f"{lock.name}+{address - lock.taken_at}#{state.visits.get(lock.name, 0)}"
            if lock.is_vcpu:
                name = secrets.saved(
                    address - part.address, address == part["registers"]["pc"].address
                )
            state.set(address, unknown(name))
        for constant in invariant.constants(part):
            address, size = constant.address, constant.type.size
            old = state.get(address & ~7)
            state.set(address & ~7, with_field(old, address % 8 * 8, size * 8, constant.number()))
        state.assume(invariant.holds(_now(state, part), lock.parts))

    def _check(self, state: State, lock: Lock, part: View) -> None:
        same = [_now(state, it).number() == it.number() for it in invariant.constants(part)]
        if not all(same) or not state.must_hold(invariant.holds(_now(state, part), lock.parts)):
            raise Failure(f"it leaves a {part.type.name} in {lock.name} that breaks the invariant")
        words = [state.get(address) for address in words_of(part)]
        is_public = all(secrets.is_public(state, name) for word in words for name in names(word))
        if not (lock.is_vcpu or is_public):
            _require_public(state, _now(state, part), f"is left in {lock.name}")

    def check_order(self) -> None:
        try:
            TopologicalSorter(self._order).prepare()
        except CycleError as cycle:
            raise Failure(f"cores can wait for each other at {cycle.args[1]}") from None


def _require_public(state: State, value: View, what: str) -> None:
    """The compiler may leave anything in padding, and in the variants that an enum is not."""
    kind = value.type
    for variant in kind.variants:
        secrets.require_public(state, value.is_(variant), what)
        if not state.must_hold(is_zero(value.is_(variant))):
            _require_public(state, value.variant(variant), what)
    for member in kind.members:
        _require_public(state, value[member], what)
    if not (kind.variants or kind.members or kind.is_bytes or kind.is_struct):
        secrets.require_public(state, value.number(), what)


def _read(state: State, address: int, size: int) -> Value:
    return field(state.get(address & ~7) or 0, address % 8 * 8, size * 8)


def _now(state: State, value: View) -> View:
    return View(value.type, value.address, partial(_read, state))
