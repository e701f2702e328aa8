"""Loads and stores at EL2, as its page tables and the runtime's own rules allow them."""

from __future__ import annotations

from dataclasses import dataclass

from . import secrets, terms
from .binary import Binary
from .failure import Failure
from .shared import Lock, Shared
from .state import State
from .terms import Value

_SYSTEM_TABLE = 2 << 20


@dataclass
class Layout:
    """What the loader has made, read from a machine that has booted."""

    system_table: bytes
    stack: range
    devices: list[range]
    # The TEEs' memory and the few page tables that EL2 can write.
    outside: list[range]


class Memory:
    def __init__(self, binary: Binary, layout: Layout) -> None:
        self.binary, self.layout = binary, layout
        start = binary.symbols["runtime_start"]
        self._constants = range(start, binary.symbols["rodata_end"])
        self._variables = range(self._constants.stop, binary.symbols["runtime_end"])
        self._table = range(start + _SYSTEM_TABLE, start + _SYSTEM_TABLE + len(layout.system_table))
        self._plain = [layout.stack, self._constants, self._table]
        # Until the boot is over there is one core, and variables are plain memory.
        self._booted: dict[int, Value] | None = None
        # While this is set, the stack from there up must not be written.
        self.callers_frames: int | None = None
        self.shared = Shared(binary, self._read_booted)
        self._volatile: list[tuple[range, Lock | None]] = [
            (region, None) for region in layout.devices + layout.outside
        ]

    @property
    def is_booting(self) -> bool:
        return self._booted is None

    def end_boot(self, state: State) -> None:
        places = [it for it in state.words if isinstance(it, int) and it in self._variables]
        self._booted = {place: state.words.pop(place) for place in places}
        self._volatile += self.shared.volatile

    def _read_booted(self, address: int, size: int) -> Value:
        assert self._booted is not None
        word = self._booted.get(address & ~7, self.binary.read(address & ~7, 8))
        return terms.field(word, address % 8 * 8, size * 8)

    def is_inside(self, state: State, start: Value, size: Value, regions: list[range]) -> bool:
        """Whether the bytes surely lie in one of `regions`."""
        low, high = terms.bounds(start)
        if any(low in it and high + terms.ones(size) <= it.stop for it in regions):
            return True
        fits = [
            terms.all_of(
                [
                    terms.at_most(it.start, start),
                    terms.less(start, it.stop),
                    terms.at_most(size, terms.subtract(it.stop, start)),
                ]
            )
            for it in regions
            if low < it.stop and it.start <= high
        ]
        return state.must_hold(terms.any_of(fits))

    def _is_volatile(self, state: State, address: Value, size: int) -> bool:
        if isinstance(address, int) and (
            address in self.layout.stack or address in self.shared.guarded
        ):
            return False
        low, high = terms.bounds(address)
        is_narrow = any(low in region and high in region for region, _ in self._volatile)
        (sample,) = (low,) if is_narrow else state.values(address, 1)
        for region, lock in self._volatile:
            if sample in region:
                alike = self.layout.devices if region in self.layout.devices else [region]
                if self.is_inside(state, address, size, alike):
                    self.shared.require(state, lock)
                    return True
        return False

    def load(self, state: State, address: Value, size: int) -> Value:
        if isinstance(address, int) and any(address in it for it in self._plain):
            return self._load_at(state, address, size)
        secrets.require_public(state, address, "chooses an address")
        if self._is_volatile(state, address, size):
            value = state.fresh("volatile", 8 * size)
            state.used_fresh()
            return value
        choices = state.values(address, 33)
        if (
            2 < len(choices) < 33
            and sum(it in self.layout.stack for it in choices) >= len(choices) - 1
        ):
            # It picks a guest's register, or a zero. A fork for each would repeat all that follows.
            picked: Value = 0
            for choice in choices:
                word = self._load_at(state, choice, size)
                picked = terms.choose(terms.equal(address, choice), word, picked)
            return picked
        return self._load_at(state, state.settle(address), size)

    def _load_at(self, state: State, address: int, size: int) -> Value:
        if address in self._constants:
            return self.binary.read(address, size)
        if address in self._table:
            start = address - self._table.start
            return int.from_bytes(self.layout.system_table[start : start + size], "little")
        if self._booted is not None and (lock := self.shared.locks.get(address)):
            return self.shared.read_lock(state, lock)
        word = self._word(state, address, size)
        return word if size == 8 else terms.field(word, address % 8 * 8, size * 8)

    def store(self, state: State, address: Value, size: int, value: Value) -> None:
        secrets.require_public(state, address, "chooses an address")
        if self._is_volatile(state, address, size):
            secrets.require_public(state, value, "is stored where others can read it")
            return
        address = state.settle(address)
        if self.callers_frames and self.callers_frames <= address < self.layout.stack.stop:
            raise Failure("it writes to its caller's frame")
        if self._booted is not None and (lock := self.shared.locks.get(address)):
            self.shared.write_lock(state, lock, address, value)
        elif size == 8 and address % 8 == 0 and address in self.layout.stack:
            state.set(address, value)
        else:
            old = self._word(state, address, size)
            state.set(address & ~7, terms.with_field(old, address % 8 * 8, size * 8, value))

    def _word(self, state: State, address: int, size: int) -> Value:
        """The word that holds these bytes, which must be writable."""
        word = address & ~7
        if address + size > word + 8:
            raise Failure(f"an access at {address:#x} is not aligned")
        if self._booted is None and word in self._variables:
            state.words.setdefault(word, self.binary.read(word, 8))
        elif word in self.shared.guarded:
            self.shared.touch(state, word)
        elif word in self.shared.private and state.get(word) is None:
            # Its lock is free, since no path ends with that taken.
            return 0
        elif word not in self.layout.stack and word not in self.shared.private:
            raise Failure(f"it reaches {address:#x}, which is not the runtime's to use so")
        value: Value | None = state.get(word)
        return terms.unknown(secrets.stale(f"{word:x}")) if value is None else value
